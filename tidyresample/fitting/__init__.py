"""Fitting estimators over a table, and summarising their scores and predictions."""
