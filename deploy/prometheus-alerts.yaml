# Alert rules for Prometheus: name this file under rule_files. They expect the scrape job `postlion`.
groups:
  - name: postlion
    rules:
      - alert: PostlionDown
        expr: up{job="postlion"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so mail waits. See its log."
      - alert: PostlionDeferring
        expr: increase(postlion_deferrals_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps deferring mail; the cause is {{ $labels.cause }}."
      - alert: PostlionStoreFailing
        expr: increase(postlion_store_errors_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its database. Run postlion doctor there."
      - alert: PostlionHistoryDropped
        expr: increase(postlion_history_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has left verdicts out of the history."
      - alert: PostlionFilterFailing
        expr: increase(postlion_filter_failures_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The filter {{ $labels.filter }} keeps failing, so that mail is tagged at most."
      - alert: PostlionSlow
        expr: histogram_quantile(0.99, rate(postlion_scoring_seconds_bucket[10m])) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Scoring is slow on {{ $labels.instance }}. See postlion_filter_seconds."
      - alert: PostlionMuchNovelMail
        expr: |
          sum(increase(postlion_novel_messages_total[6h]))
            / (sum(increase(postlion_messages_total{action!="skip"}[6h])) > 100) > 0.2
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Over a fifth of the mail is unlike the training mail. Review it, and train."
      - alert: PostlionModelOld
        expr: postlion_model_age_seconds > 30 * 86400
        labels: {severity: info}
        annotations:
          summary: "The model on {{ $labels.instance }} is over 30 days old. Run postlion train."
      - alert: PostlionModelsDiffer
        expr: count by (job) (count by (job, version) (postlion_model_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateways use different models. See the log of the one that is behind."
