"""What time triggers and queue triggers have in common."""
