"""What every package needs: errors, stored files, logs, signals and language tags."""
