"""The public functions. They check options and delegate."""
