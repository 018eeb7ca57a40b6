"""Hook intents: admission, budgets, schedules and firing."""
