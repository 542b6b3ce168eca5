"""From bytes to what a reader sees: MIME, HTML, links, words, and the mailboxes they lie in."""
