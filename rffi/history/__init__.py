"""The record of who was on the air: visits, mismatches and changes of model."""
