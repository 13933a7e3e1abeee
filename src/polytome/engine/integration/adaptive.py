"""Adaptive Gauss-Hermite quadrature over each group's random effects, with its exact first and second derivatives.

The notation is that of modes.py. Node k lies at u = m + S z_k, where m is the mode, H = I + L'WL the curvature there,
W the information of g, and S S' the inverse of H. A group's log-likelihood is

    log sum_k w_k exp(h(u_k) + z_k'z_k / 2) + log|S|,

and one node gives Laplace's approximation. The parameters are p fixed ones, on which g depends, and then the free
entries of L. The nodes move with all of them. Two Lagrange multipliers, for the equations that define m and S, give
the effect of that movement without any second derivative of m or S.

Averages over the nodes use their posterior weights, and J terms: z~ = (1, z), or 1 alone if there is one node.
The model works on the rows, and this file on the groups, which are the last axis.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.engine.integration.hermite import hermite_rule
from polytome.engine.integration.modes import Conditional, Posterior
from polytome.linalg.stacks import between, solved


class Nodes:
    """Where each group's integrand is evaluated."""

    def __init__(self, posterior: Posterior[Conditional], points: int) -> None:
        self.posterior = posterior
        z, log_weights = hermite_rule(points, len(posterior.cholesky))
        self.terms = np.ones((1, 1))
        """z~: (J, K)"""
        self.frame = posterior.mode[:, None]
        """(q, J, G), so that u = frame @ z~."""
        if points > 1:
            self.terms = np.vstack([np.ones(len(log_weights)), z])
            self.frame = np.concatenate([self.frame, posterior.root], axis=1)
        self._log_weights = log_weights + (z * z).sum(axis=0) / 2

    def __len__(self) -> int:
        return self.terms.shape[1]

    def standardised(self, batch: slice) -> Floats:
        """u at some of the nodes: (q, k, G)."""
        return self.terms[:, batch].T @ self.frame

    def weights(self, batch: slice, values: Floats) -> Floats:
        """(k, G), from g at these nodes. They are relative to the mode, so no batch has to wait for the others."""
        heights = values - (self.standardised(batch) ** 2).sum(axis=0) / 2
        weights = np.exp(heights - self.posterior.height + self._log_weights[batch, None])
        # Far out, a likelihood that overflows is zero.
        return np.where(np.isnan(weights), 0.0, weights)

    def loglik(self, total_weight: Floats) -> Floats:
        """(G,)"""
        return self.posterior.height + np.log(total_weight * self.posterior.root.diagonal().prod(axis=1))


class ModeSlopes(NamedTuple):
    """Derivatives at the mode."""

    gradient_in_fixed: Floats
    """(q, p, G)"""
    information_in_fixed: Floats
    """(q, q, p, G)"""
    information_in_effects: Floats
    """(q, q, q, G)"""


class NodeDerivatives(NamedTuple):
    """What the information needs of g at the nodes."""

    fixed_gradients: Floats
    """(K, p, G)"""
    effect_gradients: Floats
    """(q, K, G)"""
    information: Floats
    """(q, q, J, J, G): the average of W z~ z~'."""
    cross_information: Floats
    """(q, J, p, G): the average of z~ times the information between the effects and the fixed parameters."""


class _Tangents(NamedTuple):
    """Derivatives in each of the P parameters, which are the last axis but one."""

    frame: Floats
    effects: Floats
    """Of L times the frame."""
    gradient: Floats
    information: Floats
    """These two are of g at the mode."""
    root: Floats
    """The upper triangular D for which the derivative of S is S D."""


class AdaptiveAverage:
    """The derivatives of the approximation. A model uses the public members in the order in which they stand."""

    def __init__(self, nodes: Nodes, entries: tuple[Ints, Ints], weights: Floats, gradient: Floats) -> None:
        """`weights` (K, G) are the posterior ones, and `gradient` (q, J, G) is the average of g' z~."""
        self.nodes, self.entries, self.weights = nodes, entries, weights
        self.posterior = nodes.posterior
        self.cholesky = nodes.posterior.cholesky
        self._moments = (nodes.terms[:, None] * nodes.terms) @ weights
        # The derivative of the average in the frame.
        prior = np.einsum("aig,ijg->ajg", nodes.frame, self._moments)
        self._frame_slope = _times(self.cholesky.T, gradient) - prior

    @cached_property
    def _root_slope(self) -> Floats:
        """The symmetric matrix whose inner product with -S' dH S is the change of the approximation."""
        root = self.posterior.root
        slope = np.broadcast_to(np.eye(len(root))[:, :, None], root.shape)
        if len(self.nodes) > 1:
            slope = slope + np.einsum("aig,ajg->ijg", root, self._frame_slope[:, 1:])
        upper = slope * _upper_half(len(root))[:, :, None]
        return np.asarray(upper + upper.swapaxes(0, 1)) / 2

    @cached_property
    def _curvature_slope(self) -> Floats:
        """The derivative of the approximation in H."""
        root = self.posterior.root
        return np.asarray(-np.einsum("ajg,bjg->abg", np.einsum("aig,ijg->ajg", root, self._root_slope), root))

    @cached_property
    def _loaded_slope(self) -> Floats:
        return _times(self.cholesky, self._curvature_slope)

    @cached_property
    def information_multiplier(self) -> Floats:
        """A (q, q, G). The model adds the inner product of A and W to g at the mode."""
        return between(self.cholesky.T, self._curvature_slope)

    def mode_multiplier(self, gradient: Floats) -> Floats:
        """Lambda (q, G), from that product's gradient in b. The model also adds (L lambda)' g' to g at the mode."""
        return solved(self.posterior.root, self._frame_slope[:, 0] + self.cholesky.T @ gradient)

    def cholesky_scores(self, multiplier: Floats, gradient: Floats) -> Floats:
        """Each group's score in the entries of L. `gradient` (q, J, G) includes both additions."""
        at = self.posterior.conditional
        scores = np.einsum("ajg,bjg->abg", gradient, self.nodes.frame) + at.gradient[:, None] * multiplier
        scores += 2 * np.einsum("acg,cbg->abg", at.information, self._loaded_slope)
        return np.asarray(scores[self.entries])

    def information(
        self, multiplier: Floats, gradient: Floats, slopes: ModeSlopes, derivatives: NodeDerivatives
    ) -> tuple[Floats, Floats]:
        """The information (P, P) of all groups, and the derivatives of their modes (q, P, G).

        `gradient` and `derivatives.information` and its cross term include both additions. The model still has to
        add the like average of its information in the fixed parameters.
        """
        tangents = self._tangents(slopes)
        fixed = slopes.gradient_in_fixed.shape[1]
        moved = np.einsum("abijg,bjpg->aipg", derivatives.information, tangents.effects)
        matrix = _products(tangents.effects, moved)
        matrix += _products(tangents.frame, np.einsum("ijg,ajpg->aipg", self._moments, tangents.frame))
        matrix -= self._root_curvature(tangents.root)
        if len(self.nodes) > 1:
            matrix -= self._score_covariance(tangents.frame, derivatives)
        of_fixed = _products(derivatives.cross_information, tangents.effects)
        half = np.concatenate([of_fixed, -self._cholesky_curvature(multiplier, gradient, tangents, fixed)])
        return matrix + half + half.T, tangents.frame[:, 0]

    def _tangents(self, slopes: ModeSlopes) -> _Tangents:
        cholesky, mode, root, _, at = self.posterior
        rows, columns = self.entries
        size, fixed, groups = slopes.gradient_in_fixed.shape
        own = fixed + np.arange(len(rows))
        shape = (fixed + len(rows), groups)
        loaded = _times(cholesky.T, at.information)

        # The mode keeps L'g' - u at zero.
        imbalance = np.zeros((size, *shape))
        imbalance[:, :fixed] = _times(cholesky.T, slopes.gradient_in_fixed)
        imbalance[:, fixed:] = -loaded[:, rows] * mode[columns]
        imbalance[columns, own] += at.gradient[rows]
        of_mode = solved(root, imbalance)
        of_effects = _times(cholesky, of_mode)
        of_effects[rows, own] += mode[columns]

        of_gradient = -np.einsum("abg,bpg->apg", at.information, of_effects)
        of_gradient[:, :fixed] += slopes.gradient_in_fixed
        of_information = np.einsum("abcg,cpg->abpg", slopes.information_in_effects, of_effects)
        of_information[:, :, :fixed] += slopes.information_in_fixed

        # The root keeps S'HS at the identity.
        through_cholesky = np.zeros((size, size, *shape))
        through_cholesky[:, columns, own] = loaded[:, rows]
        of_curvature = between(cholesky, of_information) + through_cholesky + through_cholesky.swapaxes(0, 1)
        standard = np.einsum("bjg,ibpg->ijpg", root, np.einsum("aig,abpg->ibpg", root, of_curvature))
        of_root = -standard * _upper_half(size)[:, :, None, None]

        of_frame = of_mode[:, None]
        if len(self.nodes) > 1:
            of_frame = np.concatenate([of_frame, np.einsum("aig,ijpg->ajpg", root, of_root)], axis=1)
        of_loaded_frame = _times(cholesky, of_frame)
        of_loaded_frame[rows, :, own] += self.nodes.frame[columns]
        return _Tangents(of_frame, of_loaded_frame, of_gradient, of_information, of_root)

    def _root_curvature(self, of_root: Floats) -> Floats:
        """What the Hessian has because S and log|S| are not linear in H."""
        transposed = of_root.swapaxes(0, 1)
        in_turn = 2 * _products(np.einsum("abg,bcpg->acpg", self._root_slope, of_root), transposed)
        crossed = 2 * _products(np.einsum("abpg,bcg->acpg", of_root, self._root_slope), of_root)
        return in_turn + in_turn.T + crossed - _products(of_root, transposed)

    def _cholesky_curvature(self, multiplier: Floats, gradient: Floats, tangents: _Tangents, fixed: int) -> Floats:
        """The Hessian's terms in which an entry of L multiplies something else that moves: (entries, P)."""
        rows, columns = self.entries
        terms = 2 * np.einsum("acpg,cbg->abp", tangents.information, self._loaded_slope)
        terms += np.einsum("apg,bg->abp", tangents.gradient, multiplier)
        terms += np.einsum("ajg,bjpg->abp", gradient, tangents.frame)
        both = np.einsum("acg,bdg->abcd", self.posterior.conditional.information, self._curvature_slope)
        terms[:, :, fixed:] += both[:, :, rows, columns]
        return np.asarray(terms[rows, columns])

    def _score_covariance(self, of_frame: Floats, derivatives: NodeDerivatives) -> Floats:
        """The posterior covariance of the derivatives of h at the moving nodes."""
        rows, columns = self.entries
        u, gradients = self.nodes.standardised(slice(None)), derivatives.effect_gradients
        direct = np.concatenate([derivatives.fixed_gradients, (gradients[rows] * u[columns]).swapaxes(0, 1)], axis=1)
        slopes = (_times(self.cholesky.T, gradients) - u)[:, None] * self.nodes.terms[:, :, None]
        # Groups come first here, for batched matrix products.
        slopes = np.ascontiguousarray(slopes.reshape(-1, *slopes.shape[2:]).T)
        moves = np.ascontiguousarray(of_frame.reshape(-1, *of_frame.shape[2:]).transpose(2, 0, 1))
        scores = slopes @ moves + direct.transpose(2, 0, 1)
        weights = np.ascontiguousarray(self.weights.T)
        scores -= weights[:, None] @ scores
        scores = (scores * np.sqrt(weights)[:, :, None]).reshape(-1, scores.shape[2])
        return np.asarray(scores.T @ scores)


def _upper_half(size: int) -> Floats:
    """Weights that take a symmetric matrix X to the upper triangular Y with Y + Y' = X."""
    return np.tri(size).T - np.eye(size) / 2


def _times(matrix: Floats, values: Floats) -> Floats:
    return (matrix @ values.reshape(len(values), -1)).reshape(values.shape)


def _products(left: Floats, right: Floats) -> Floats:
    """Inner products of arrays (a, b, parameters, G), summed over the groups: (parameters, parameters)."""
    return np.asarray((left @ right.swapaxes(2, 3)).sum(axis=(0, 1)))
