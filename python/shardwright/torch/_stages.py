"""The device mesh of a plan, and this rank's place among its pipeline stages."""

import math
from collections.abc import Collection, Mapping
from itertools import combinations

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from shardwright._errors import InputError
from shardwright._plan import Plan
from shardwright.torch._checks import expect_same_everywhere
from shardwright.torch._layouts import Devices

STAGE_AXIS = "stage"


def _expect_all_ranks(axes: Mapping[str, int]) -> None:
    count = math.prod(axes.values())
    if dist.is_initialized() and dist.get_world_size() != count:
        raise InputError(
            f"the plan is for {count} devices as {axes}, but there are {dist.get_world_size()} "
            "ranks; start one rank for each device, or solve for this number"
        )


def _expect_axes(mesh: DeviceMesh, axes: Mapping[str, int]) -> None:
    given = dict(zip(mesh.mesh_dim_names or (), mesh.shape, strict=False))
    if list(given.items()) != list(axes.items()):
        raise InputError(
            f"the plan is for the mesh {axes}, and not {given or 'an unnamed one'}; "
            "give a device mesh with the same names and sizes, in the same order"
        )
    ranks = mesh.mesh.flatten().tolist()
    if ranks != sorted(ranks):
        raise InputError("the device mesh must list its ranks in rising order, row by row")


def _mesh_for(plan: Plan, given: DeviceMesh | None) -> DeviceMesh:
    """By default the mesh is over all ranks. A pipeline's always is."""
    axes = {STAGE_AXIS: plan.stages} | plan.mesh if plan.stages > 1 else plan.mesh
    if given is None or plan.stages > 1:
        _expect_all_ranks(axes)
    if given is not None:
        _expect_axes(given, axes)
        return given
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device_type = accelerator.type if accelerator else "cpu"
    return init_device_mesh(device_type, tuple(axes.values()), mesh_dim_names=tuple(axes))


class Stages:
    """The stages as one rank sees them. A plan without a pipeline has one. Collective."""

    def __init__(self, plan: Plan, device_mesh: DeviceMesh | None) -> None:
        self._mesh = mesh = _mesh_for(plan, device_mesh)
        self.everyone = Devices(mesh).group(tuple(mesh.mesh_dim_names or ()))
        expect_same_everywhere(plan, self.everyone)
        if plan.stages == 1:
            self.devices, self.own, self.of_parts, self.group = Devices(mesh), 0, [0], None
            return
        self.devices = Devices(mesh[tuple(plan.mesh)])
        self.own = mesh.get_local_rank(0)
        self.of_parts = [part["stage"] for part in plan.document["pipeline"]["parts"]]
        self.group = mesh.get_group(0)  # The devices at this one's place in each stage.
        # All ranks must make a group together, even if only one stage has a use for it.
        for size in range(2, len(plan.mesh) + 1):
            for axes in combinations(plan.mesh, size):
                self.devices.group(axes)

    def own_parts(self) -> list[int]:
        return [part for part, stage in enumerate(self.of_parts) if stage == self.own]

    def groups_of(self, holders: Mapping[str, Collection[int]]) -> dict[str, dist.ProcessGroup]:
        """Collective. For each weight that this stage shares, the devices with the same shard."""
        shared = {name: tuple(sorted(one)) for name, one in holders.items() if len(one) > 1}
        groups = {stages: self._group_of(stages) for stages in sorted(set(shared.values()))}
        return {name: groups[stages] for name, stages in shared.items() if self.own in stages}

    def _group_of(self, stages: tuple[int, ...]) -> dist.ProcessGroup:
        ranks = self._mesh.mesh[list(stages)].flatten(1).T.tolist()
        group: dist.ProcessGroup = dist.new_subgroups_by_enumeration(ranks)[0]  # type: ignore[no-untyped-call]
        return group

    def from_last_part(self, tensor: Tensor) -> Tensor:
        """Collective. Overwrites the tensor with that of the stage that runs the last part."""
        if self.group is not None:
            dist.broadcast(tensor, group=self.group, group_src=self.of_parts[-1])
        return tensor

    def summed(self, tensor: Tensor) -> Tensor:
        """Collective. Overwrites the tensor with its sum over the stages."""
        if self.group is not None:
            dist.all_reduce(tensor, group=self.group)
        return tensor
