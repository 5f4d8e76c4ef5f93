"""The methods of Ghifary (2016), and later ones. Bare equation numbers refer to that thesis."""
