"""What a message carries: files, viruses and pictures."""
