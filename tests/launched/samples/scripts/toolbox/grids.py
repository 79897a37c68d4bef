from numpy import linspace, meshgrid, zeros_like


def unit_square(n):
    return meshgrid(linspace(0, 1, n), linspace(0, 1, n), indexing="ij")


def laplacian(u):
    result = zeros_like(u)
    result[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    return result
