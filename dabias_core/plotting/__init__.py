"""Plotly figures, HTML galleries, tables and sentences, built from typed results."""
