"""`along=`: the directions to which an intervention is limited."""

import math

import torch
import xarray as xr
from torch import Tensor

from ntm_probe.errors import ProbeError
from ntm_probe.interventions.site import Site

DEPENDENT = 1e-5  # Unit directions with a smaller singular value differ from a dependent set by rounding alone.


def basis_of(along: object, site: Site) -> Tensor:
    """[direction, *value]: an orthonormal basis of the directions, within the numbers that the site selects."""
    if len(site.mask) > 1:
        raise ProbeError("along gives all episodes the same directions, so they must share their other selectors too")
    directions = torch.where(site.mask[0], _read(along, site), 0).reshape(-1, math.prod(site.shape)).double()
    if not directions.isfinite().all():
        raise ProbeError(f"the directions for {site.hook} must be finite, but they have NaN or infinity")
    lengths = directions.norm(dim=1, keepdim=True)
    if not lengths.all():
        where = " among the selected numbers" if site.mask.numel() > 1 else ""
        raise ProbeError(f"direction {int(lengths.argmin())} for {site.hook} has length 0{where}")
    rank = int(torch.linalg.matrix_rank((directions / lengths).detach(), atol=DEPENDENT))
    if rank < len(directions):
        raise ProbeError(
            f"the {len(directions)} directions for {site.hook} have rank {rank}; give directions that are independent"
        )
    basis = torch.linalg.qr(directions.T).Q.T.reshape(len(directions), *site.shape)
    return torch.where(site.mask[0], basis, 0).to(site.like)


def _read(along: object, site: Site) -> Tensor:
    """[direction, *value]. An axis of size 1, such as that of a single head, may be left out."""
    if isinstance(along, xr.DataArray):
        return _read_labelled(along, site)
    given = site.tensor(along, "directions")
    wanted = [size for size in site.shape if size != 1]
    sizes = [size for size in given.shape if size != 1]
    if not given.ndim or not given.numel() or wanted not in (sizes, sizes[1:]):
        own = ", ".join(f"{dim}={site.sizes[dim]}" for dim in site.dims)
        raise ProbeError(
            f"the directions for {site.hook} have shape {tuple(given.shape)}; give [{own}] or [direction, {own}]"
        )
    return given.reshape(-1, *site.shape)


def _read_labelled(along: xr.DataArray, site: Site) -> Tensor:
    """Any one dimension that is not the hook point's own counts the directions."""
    others = [dim for dim in along.dims if dim not in site.dims and along.sizes[dim] > 1]
    lacking = [dim for dim in site.dims if dim not in along.dims and site.sizes[dim] > 1]
    if len(others) > 1 or lacking or "seed" in others:
        raise ProbeError(
            f"the directions for {site.hook} have the dimensions {', '.join(map(str, along.dims)) or 'none'}; "
            f"give one model's, with {', '.join(['direction', *site.dims])}"
        )
    along = along.squeeze([dim for dim in along.dims if dim not in (*site.dims, *others)], drop=True)
    each = [along.isel({others[0]: index}) for index in range(along.sizes[others[0]])] if others else [along]
    return torch.cat([site.read(one, "direction")[0].expand(1, *site.shape) for one in each])
