"""Made-up output of the tools that people paste."""


def perftest(rows: list[tuple[int, float]], title: str = "RDMA_Write BW Test", layer: str = "Ethernet",
             mtu: int = 1024, more: str = "", device: str = "mlx5_0") -> str:
    table = "".join(f" {size}\t5000\t{gbps:.2f}\t{gbps:.2f}\t{gbps * 125 / size:.6f}\n" for size, gbps in rows)
    return (f"-----\n  {title}\n Dual-port       : OFF\t\tDevice         : {device}\n Mtu : {mtu}[B]\n"
            f" Link type       : {layer}\n{more}\n"
            f" #bytes  #iterations  BW peak[Gb/sec]  BW average[Gb/sec]  MsgRate[Mpps]\n{table}-----\n")


def lspci(address: str, capable: tuple[float, int], current: tuple[float, int], behind: str = "") -> str:
    def link(state: tuple[float, int]) -> str:
        return "Speed {}GT/s, Width x{}".format(*state)
    kind = f"PCI bridge: Some Bridge\n\tBus: primary=00, secondary={behind}, subordinate=ff" if behind else (
        "Infiniband controller: Mellanox Technologies MT27800 Family [ConnectX-5]")
    return (f"{address} {kind}\n\t\tDevCap:\tMaxPayload 512 bytes, PhantFunc 0\n"
            f"\t\t\tMaxPayload 256 bytes, MaxReadReq 1024 bytes\n\t\tLnkCap:\tPort #0, {link(capable)}, ASPM L1\n"
            f"\t\tLnkSta:\t{link(current)}\n\t\tLnkCtl2: Target Link Speed: 2.5GT/s\n\n")


def devinfo(name: str, speed: str, layer: str = "InfiniBand", state: str = "PORT_ACTIVE (4)", mtu: int = 4096) -> str:
    return (f"hca_id:\t{name}\n\tmax_qp:\t262144\n\t\tport:\t1\n\t\t\tstate:\t{state}\n\t\t\tmax_mtu:\t4096 (5)\n"
            f"\t\t\tactive_mtu:\t{mtu} (5)\n\t\t\tlink_layer:\t{layer}\n\t\t\tactive_width:\t4X (2)\n"
            f"\t\t\tactive_speed:\t{speed}\n")


def ethtool(**counters: int) -> str:
    return "NIC statistics:\n" + "".join(f"     {name}: {value}\n" for name, value in counters.items())


def iblinkinfo(state: str, node: str = "n1 HCA-1", remark: str = "") -> str:
    return f'CA: {node}:\n  0x0002c9030001 4 1[  ] ==( {state} Active/  LinkUp)==>  2 17[  ] "switch" ( {remark})\n'


def ibstat(name: str, rate: int = 400, state: str = "Active", layer: str = "InfiniBand", guid: int = 1,
           model: str = "MT4129", firmware: str = "28.39.1002") -> str:
    return (f"CA '{name}'\n\tCA type: {model}\n\tFirmware version: {firmware}\n\tPort 1:\n\t\tState: {state}\n"
            f"\t\tPhysical state: {'Polling' if state == 'Down' else 'LinkUp'}\n\t\tRate: {rate}\n"
            f"\t\tPort GUID: 0x{guid:016x}\n\t\tLink layer: {layer}\n")


def nccl_tests(rows: list[tuple[int, float]], nodes: int = 2, gpus: int = 8) -> str:
    """Rows are of MiB and GB/s. With no nodes, the list of ranks is left out."""
    ranks = "".join(f"#  Rank {rank:2} Group  0 Pid  4242 on  gpu{rank // gpus} device  {rank % gpus} [0x1b] H100\n"
                    for rank in range(nodes * gpus))
    halves = [(size << 20, f"  {(size << 20) / rate / 500:.1f}  {rate / 2:.2f}  {rate:.2f}  0") for size, rate in rows]
    return (ranks + "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"
            + "".join(f" {size}  {size // 4}  float  sum  -1{half}{half}\n" for size, half in halves))
