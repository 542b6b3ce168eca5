"""The chain and its filters. Inference only: fitting lives in postlion.train."""
