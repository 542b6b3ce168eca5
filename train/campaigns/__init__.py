"""Fit BiLSTM-K-means, and sort spam into campaigns."""
