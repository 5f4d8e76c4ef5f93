"""The dashboard's components: the only core package that imports Streamlit."""
