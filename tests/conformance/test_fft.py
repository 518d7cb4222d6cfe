"""Each way that a length can be factored, against PyTorch in float64. table.py has the rest."""

import pytest
import torch
import tracejit as tj

# Radices 2 to 5, larger primes that get a stage, and Bluestein with odd and even lengths.
LENGTHS = [1, 2, 3, 4, 5, 6, 7, 8, 30, 37, 62, 74, 77, 256, 961, 1000, 1009, 8194, 20011, 65536]


def transforms(t, z, n):
    return [t.fft.fft(z), t.fft.ifft(z), t.fft.rfft(z.real), t.fft.irfft(z, n)]


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_every_kind_of_length(dtype, device, full):
    example = tj.from_dlpack(torch.zeros(2, 4, dtype=dtype)).to(device)
    traced = tj.trace(lambda z: transforms(tj, z, z.shape[1]), example)
    for length in [*range(1, 300), *LENGTHS] if full and device == "cpu" else LENGTHS:
        for lines in (1, 19) if length < 2000 else (3,):
            z = torch.randn(lines, length, dtype=dtype)
            found = traced(tj.from_dlpack(z).to(device))
            for own, other in zip(found, transforms(torch, z.cdouble(), length), strict=True):
                error = (torch.from_dlpack(own.cpu()) - other).norm() / other.norm()
                assert error < 100 * torch.finfo(dtype).eps, (lines, length)


def test_operands_are_left_alone(device):
    x = torch.randn(1 + 2 * 64)
    own = tj.from_dlpack(x).to(device)
    spectrum = tj.fft.rfft(own[1:].reshape(2, 64))  # at an odd address
    signal = tj.fft.irfft(spectrum, norm="forward")
    torch.testing.assert_close(torch.from_dlpack(signal.cpu()).flatten() / 64, x[1:])
    expected = torch.fft.rfft(x[1:].reshape(2, 64))
    torch.testing.assert_close(torch.from_dlpack(spectrum.cpu()), expected)
