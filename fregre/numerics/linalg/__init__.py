"""Matrix work: eigenpairs, orthonormal factors, blocks of rows and BLAS threads."""
