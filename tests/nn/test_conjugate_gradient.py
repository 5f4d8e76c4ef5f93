import torch

from dabias_core.nn.conjugate_gradient import ConjugateGradient


def test_conjugate_gradient_finds_the_ridge_solution():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(200, 5, generator=generator).double() + 1
    y = x[:, 0] + torch.randn(200, generator=generator)
    w = torch.zeros(5, dtype=torch.double, requires_grad=True)
    optimizer = ConjugateGradient([{"params": [w], "weight_decay": 0.3}], lr=1)

    def compute_gradients():
        optimizer.zero_grad()
        (loss := (x @ w - y).square().mean() / 2).backward()
        return loss.detach()

    for _ in range(10):
        optimizer.step(compute_gradients)
    expected = torch.linalg.solve(x.T @ x / 200 + 0.3 * torch.eye(5), x.T @ y / 200)
    torch.testing.assert_close(w.detach(), expected, atol=1e-4, rtol=0)
