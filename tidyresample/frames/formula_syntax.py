"""Checking a formula's text."""

from tidyresample.frames.formulas.syntax import check_formula as check_formula
