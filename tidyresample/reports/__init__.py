"""What a table can say about itself: frames, text, hashes and scikit-learn splitters."""
