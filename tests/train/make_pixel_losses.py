"""Prints PyTorch's values for the test Segmenting.AddsPyTorchsDiceToAWeightedLoss."""

import torch
import torch.nn.functional as F

logits = torch.tensor([1.0, 0, 2, 2, -1, 0, 4, 3, 1, 0, 2, 0, 0, 1, 3, -2, 0, 1])
logits = logits.view(2, 3, 1, 3).requires_grad_()
masks = torch.tensor([0, 2, 2, 1, 255, 0]).view(2, 1, 3)
weights = torch.tensor([1.0, 4, 2])

dice = torch.zeros(())
for probabilities, mask in zip(logits.softmax(1), masks, strict=True):
    labels = mask[mask != 255]
    losses = []
    for label in labels.unique():
        p, t = probabilities[label][mask != 255], labels == label
        losses.append(1 - 2 * (p * t).sum() / (p.sum() + t.sum()))
    dice = dice + torch.stack(losses).mean() * weights[labels].sum()
dice = dice / weights[masks[masks != 255]].sum()
loss = F.cross_entropy(logits, masks, weights, ignore_index=255) + 0.5 * dice
(gradient,) = torch.autograd.grad(loss, logits)
print(f"{loss:.7g}")
print(", ".join(f"{value:.7f}F" for value in gradient.flatten()))
