"""Who sent a message: authentication, blocklists and imitation."""
