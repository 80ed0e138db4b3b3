#include "exporter/rules/input/known_errors.h"

#include <fmt/format.h>

#include "probes/common/base/text.h"

namespace rdmawatch::diagnosis {
namespace {

constexpr std::string_view kInstallProviders =
    "Install libibverbs and its providers (ibverbs-providers, or rdma-core) from one source where the job "
    "runs, which may be its image.";

// clang-format off
constexpr KnownError kKnownErrors[] = {
  // libibverbs
  {LineWeight::cause, Cause::rdma_unused, R"(driver (\w+) does not support the kernel abi)",
   "The verbs provider lib{0} does not match the kernel driver's ABI, so libibverbs skips its devices.",
   "Where the job runs, install the lib{0} that belongs to the host's driver, or mount the host's copy into the container. "
   "The ports and cables are not the cause."},
  {LineWeight::cause, Cause::rdma_unused, "no userspace device-specific driver found",
   "libibverbs has no provider for a device, so it skips that device.", kInstallProviders},
  {LineWeight::cause, Cause::rdma_unused, R"(libibverbs\.so[.\d]*: cannot open|libibverbs not found)",
   "libibverbs is not installed where the job runs.", kInstallProviders},
  {LineWeight::cause, Cause::rdma_unused,
   "couldn't read uverbs abi version|failed to get ib devices list: (?:function not implemented|unknown error -38)",
   "The kernel offers no verbs to applications.", "Run `modprobe ib_uverbs` on the host, and load the card's RDMA driver."},
  {LineWeight::cause, Cause::rdma_unused,
   R"(ibv_open_device.* failed|couldn't get context for the device|^failed to open device$|(?:net/ib|rdma_context).* to open device)",
   "An RDMA device is listed, but cannot be opened.",
   "Give the job read and write access to /dev/infiniband: in a pod by requesting the RDMA resource, and in Docker with --device."},
  // aws-ofi-nccl and libfabric
  {LineWeight::cause, Cause::transport_errors, R"(unresponsive receiver.*previously established|invalid receiver queue pair)",
   "A peer on EFA stopped answering after the connection had worked.",
   "Its process has ended or its instance has failed, so read that node's log for the first error."},
  {LineWeight::cause, Cause::transport_errors, "unresponsive receiver|unreachable remote",
   "A peer on EFA did not answer.", kSecurityGroupAdvice},
  {LineWeight::cause, Cause::transport_errors, R"(:efa:.*(?:write_tx|txe_handle)_error)", "A send over EFA failed.", kSecurityGroupAdvice},
  {LineWeight::cause, Cause::transport_errors, "libfabric efa provider is operating in",
   "libfabric ended a process that forked while it used EFA.", "Set FI_EFA_FORK_SAFE=1, or start workers without fork."},
  {LineWeight::cause, Cause::rdma_unused, "net/ofi selected provider is (tcp|sockets)",
   "aws-ofi-nccl uses libfabric's {0} provider, not RDMA.",
   "Run `fi_info -p efa` inside the job. If that lists nothing, give the job its EFA devices; otherwise set FI_PROVIDER=efa."},
  {LineWeight::cause, Cause::rdma_unused, "net/ofi (?:couldn't (?:open|allocate|enable)|creating new endpoint.* failed)",
   "aws-ofi-nccl found a provider, but could not open its device.",
   "Run it again with FI_LOG_LEVEL=warn for libfabric's reason, and check that the plugin, libfabric and the driver belong together."},
  // NVSHMEM
  {LineWeight::cause, Cause::gpudirect_blocked, "neither nv_peer_mem.* detected",
   "GPUDirect is unavailable, because nvidia_peermem is not loaded.", "Run `modprobe nvidia_peermem` on the host, not in the container."},
  {LineWeight::cause, Cause::rdma_unused, "cannot allocate mlx5dv_devx_uar",
   "NVSHMEM was refused direct access to the card, which IBGDA needs.",
   "Check that the container has all of /dev/infiniband. If it works when privileged, it lacks a device or a capability."},
  {LineWeight::suspect, Cause::gpudirect_blocked, "cannot allocate buffer on the specified memory type",
   "NVSHMEM could not give a card GPU memory for IBGDA.",
   "Run `modprobe nvidia_peermem` on the host, and check that the GPU supports GPUDirect RDMA."},
  {LineWeight::suspect, Cause::gpudirect_blocked, "cudahostregister with iomemory failed|ibgda_nic_mem_gpu_map failed",
   "The GPU may not map the card's doorbell, which IBGDA needs.",
   "Load the nvidia module with NVreg_RegistryDwords=\"PeerMappingOverride=1;\", or install GDRCopy so that the CPU rings it."},
  {LineWeight::suspect, Cause::rdma_unused, "is not enumerated as an mlx5 device",
   "NVSHMEM skipped a card, because IBGDA works only on mlx5.", "Name mlx5 cards in NVSHMEM_HCA_LIST, or use another transport than IBGDA."},
  // Mooncake, SPDK, and other users of the connection manager
  {LineWeight::cause, Cause::rdma_unused, R"(tcp_transport\.cpp:\d+\].* failed)",
   "Mooncake failed on its TCP transport, so this transfer did not use RDMA.",
   "Check that the process at the other end still runs. To use RDMA, set the protocol to rdma and name the devices."},
  {LineWeight::cause, Cause::peer_unreachable, R"(sockethandshakeplugin: connect)",
   "Mooncake could not reach a peer's handshake port, which uses TCP.",
   "Check that the process there still runs, and that the address which it announces can be reached from here."},
  {LineWeight::cause, Cause::peer_unreachable, "rdma_cm_event_rejected",
   "The other end rejected the connection, so the network reaches it.",
   "Check that the target runs and listens on that address and port, then read its log."},
  {LineWeight::cause, Cause::peer_unreachable, "rdma_cm_event_(?:addr_error|route_error|unreachable)",
   "The connection manager could not reach the other end.",
   "Check that the address belongs to an RDMA port, and that it answers a ping from this end's RDMA port."},
  // Asynchronous events, in the words of ibv_event_type_str()
  {LineWeight::cause, Cause::driver_fault, "async.*event.*(?:local catastrophic error|device_fatal)",
   "The card reported a fatal error to the application.", "Read `dmesg` at that time. A reload of the driver gives the same event."},
  {LineWeight::symptom, Cause::transport_errors, "async.*event.*(?:work queue (?:catastrophic )?error|cq error)",
   "A queue of the application failed, most often because it refused a request from the other end.",
   "The log at the other end has the failed completion. Look for a buffer that was freed, and on GPU memory check ACS and the IOMMU."},
  {LineWeight::routine, {}, "async.*event.*(?:client reregistration|last wqe reached|communication established|sm change)", "", ""},
  {LineWeight::routine, {}, "gdrcopy_dl_hmem_init|gdrcopy library not found", "", ""},

  // libibverbs warns about every provider that is configured, whether or not the host has such a card.
  {LineWeight::suspect, Cause::rdma_unused, "couldn't load driver|couldn't open config directory '[^']*libibverbs",
   "libibverbs could not load a provider, which may be the card's.", kInstallProviders},
  {LineWeight::cause, Cause::rdma_unused, R"(version ((?:ibverbs|mlx5|efa)_[\w.]+)'? not (?:found|defined))",
   "The verbs libraries lack {0}, so they are not those that the application was built for.", kInstallProviders},
  // Images carry the plugin to hosts without EFA, where NCCL goes on to use verbs.
  {LineWeight::suspect, Cause::rdma_unused,
   "net/ofi.*(?:no eligible providers|find any optimal provider|initialization failed|find a protocol|only efa provider)|provider efa output empty",
   "aws-ofi-nccl found no device that libfabric can use.",
   "On AWS, run `fi_info -p efa` inside the job: it needs an EFA interface, /dev/infiniband and the EFA libraries. Elsewhere, run ibv_devinfo."},

  {LineWeight::symptom, Cause::rdma_unused,
   R"(no ib devices found|did not detect devices|find the infiniband/roce device|ib device \S+ not found|no available rnic|no rdma devices found|found 0 hcas|^0 hcas found)",
   "The application finds no RDMA device, or not the one that it was given.",
   "If `rdma link` lists the device there, install its verbs provider and give the job /dev/infiniband. If not, load the card's RDMA "
   "driver, or give the container the device."},
  {LineWeight::symptom, Cause::rdma_unused,
   "init failed for (?:remote )?transport|unable to initialize any transports|nvshmem (?:detect topo|setup connections|initialization) failed|connect eps failed|create dct share err",
   "NVSHMEM could not start a transport.",
   "Run it again with NVSHMEM_DEBUG=INFO for the reason. Most often nvidia_peermem is not loaded, or the job has no active port."},
  {LineWeight::symptom, Cause::rdma_unused, R"(transport type 'rdma' create failed|rdma_bind_addr\(\) failed)",
   "An RDMA listener could not be set up.",
   "Check that ibv_devinfo lists the device where the target runs, and that the address belongs to that port and is not in use."},
  {LineWeight::symptom, Cause::transport_errors, "net/ofi request.* completed with error", "A transfer over libfabric failed.", kSecurityGroupAdvice},
  {LineWeight::symptom, Cause::transport_errors,
   R"(\.cpp:\d+\] (?:transfer (?:slice )?failed|failed to connect to target|worker: cannot make connection))",
   "A transfer of Mooncake failed.", "Look for the first error before it, and check that the process at the other end still runs."},
  {LineWeight::symptom, Cause::transport_errors, "nccl warn communicator encountered a fatal error",
   "NCCL stopped after a fatal event of a card.", "Look for the line before it that names the event."},
  // SPDK names retries here whatever the completion's status was.
  {LineWeight::symptom, Cause::transport_errors,
   R"(cq error, abort requests|cq transport error|due to keep alive timeout|nvme_ctrlr_fail.* in failed state)",
   "An NVMe-oF connection was lost.", "Look for the first error before it, in the logs of both the target and the host."},
  {LineWeight::symptom, Cause::peer_unreachable, "rdma connect error|unable to connect the rqpair|probe.. failed for transport address",
   "An NVMe-oF connection could not be made.", "Check that the target listens on that address and port, and that it answers a ping."},
};
// clang-format on

}  // namespace

std::span<const KnownError> known_errors() { return kKnownErrors; }

Finding finding_from(const Complaint& complaint, Cause cause, std::string summary, std::string advice) {
  Finding finding{.cause = cause,
                  .severity = Severity::warning,
                  .summary = std::move(summary),
                  .evidence = {complaint.sentence()},
                  .advice = std::move(advice)};
  const auto& cards = complaint.cards;
  // A card that the log gives by its number, as "device 1", has no name.
  if (cards.size() == 1 && !cards.begin()->starts_with("device ")) {
    finding.device = *cards.begin();
  } else if (!cards.empty()) {
    finding.evidence.push_back(fmt::format("This end was {}.", join_first_few(cards)));
  }
  if (!complaint.peers.empty())
    finding.evidence.push_back(fmt::format("The other end was {}.", join_first_few(complaint.peers)));
  if (complaint.count > 1) finding.evidence.push_back(fmt::format("{} lines say so.", complaint.count));
  if (complaint.link_local_gid)
    finding.evidence.emplace_back("Its own GID was link-local, which on RoCE no router forwards.");
  return finding;
}

}  // namespace rdmawatch::diagnosis
