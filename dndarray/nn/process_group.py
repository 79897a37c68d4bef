"""Start ``torch.distributed`` on the ranks of a communicator, which meet through MPI."""

import os
import socket
import tempfile
from datetime import timedelta
from ipaddress import ip_address
from typing import Any

import torch
import torch.distributed as dist

from communication import MPI_WORLD, Communicator
from communication.node import node

from ..backend import device_name
from ..distarray.operation import operation
from ..distarray.placing import checked_comm

_INTERFACE = "GLOO_SOCKET_IFNAME"
_TIME_TO_CONNECT = timedelta(minutes=5)


def _default_backend(comm: Communicator) -> str:
    """Make this rank's GPU the current one. NCCL refuses ranks that share a GPU."""
    gpu = None
    with comm.together():
        if torch.cuda.is_available():
            torch.cuda.set_device(device := device_name("cuda"))
            gpu = dist.is_nccl_available() and str(torch.cuda.get_device_properties(device).uuid)
    gpus = comm.allgather(gpu)
    return "cpu:gloo,cuda:nccl" if all(gpus) and len(set(gpus)) == comm.size else "gloo"


def _store_on_one_host(comm: Communicator) -> Any:
    """Meet in a file and talk over loopback, so that no name is looked up."""
    path = None
    with comm.together():
        os.environ.setdefault(_INTERFACE, socket.if_indextoname(1))
        if comm.rank == 0:
            descriptor, path = tempfile.mkstemp(prefix="dndarray-")  # removed with the group
            os.close(descriptor)
    return dist.FileStore(comm.bcast(path), comm.size)


def _address_of(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except OSError as error:
        raise RuntimeError(f"torch needs the address of host {host!r}: {error}") from error


def _store_across_hosts(comm: Communicator, uses_gloo: bool) -> Any:
    """Meet at a free port of rank 0."""
    host = socket.gethostname()
    first = comm.bcast(host)
    with comm.together():
        address = _address_of(first)
        if uses_gloo and _INTERFACE not in os.environ and ip_address(_address_of(host)).is_loopback:
            raise RuntimeError(
                f"the name {host!r} stands for a loopback address on that host, where gloo would "
                f"wait in vain for the others. Set {_INTERFACE} to the network interface to use."
            )
    # A host may know itself by a loopback address only.
    address = min(comm.allgather(address), key=lambda each: ip_address(each).is_loopback)
    port = None
    with comm.together():
        if comm.rank == 0:
            listener = socket.create_server((address, 0), backlog=comm.size)
            port = listener.getsockname()[1]
            store = dist.TCPStore(
                address,
                port,
                comm.size,
                True,
                _TIME_TO_CONNECT,
                wait_for_workers=False,
                master_listen_fd=listener.detach(),
                use_libuv=False,  # in torch 2.5, that server cannot take over a socket
            )
    port = comm.bcast(port)
    with comm.together():
        if comm.rank:
            store = dist.TCPStore(address, port, comm.size, False, _TIME_TO_CONNECT)
    return store


@operation
def init_process_group(
    backend: str | None = None, *, timeout: timedelta | None = None, comm: Any = None
) -> None:
    """Start ``torch.distributed`` with the ranks of ``comm``, in their order. Collective.

    By default, tensors on the host use gloo, and so do those on GPUs unless each rank has a GPU of
    its own: then they use NCCL. ``backend`` and ``timeout`` are torch's. If torch already runs on
    these ranks, nothing is done.
    """
    comm = checked_comm(comm)
    with comm.together(is_running := dist.is_initialized()):
        if is_running and (dist.get_rank(), dist.get_world_size()) != (comm.rank, comm.size):
            raise RuntimeError(
                "torch.distributed already runs on other ranks. "
                "Call torch.distributed.destroy_process_group() first."
            )
        if backend and not dist.is_backend_available(backend):
            raise ValueError(f"this build of torch has no backend {backend!r}")
    if is_running:
        return
    default = _default_backend(comm)
    backend = backend or default
    if comm.size == 1 or node.size == MPI_WORLD.size:
        store = _store_on_one_host(comm)
    else:
        store = _store_across_hosts(comm, "gloo" in backend)
    with comm.together():
        dist.init_process_group(
            backend, store=store, rank=comm.rank, world_size=comm.size, timeout=timeout
        )
