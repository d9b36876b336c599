"""What the studio does, apart from how it looks: from what a musician typed to tunes, or to one sentence."""
