"""Importers of users' images, tables and arrays.

`file_import`, `array_import` and `model_inputs` are the entry points. They use `images/`, which
uses `tables/` for Parquet columns; both use `assembly`, `options` and `names`.
"""
