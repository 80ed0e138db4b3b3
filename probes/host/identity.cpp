#include "probes/host/identity.h"

#include "probes/host/pcie.h"
#include "probes/host/quirks.h"

namespace rdmawatch::host {

DeviceReading identify(const Host& host, const std::string& name) {
  const Folder folder = host.sysfs("class/infiniband/" + name);
  const PciPlace place = find_pci_place(folder, host.recorder());
  DeviceReading device{.name = name,
                       .card = place.function.empty() ? name : place.card(),
                       .driver = printable(folder.link_name("device/driver")),
                       .listed_only = place.card_visible || is_management_device(folder, host.recorder()),
                       .pci_address = place.address()};
  if (device.listed_only) {
    device.pcie = {.address = place.address(), .virtual_function = true};
    return device;
  }
  const std::string words = folder.text("node_desc");
  const bool siw = words.starts_with("Software iWARP");
  device.software = siw || words == "rxe" || (place.function.empty() && folder.has("parent"));
  if (device.software) {
    device.driver = siw ? "siw" : "rxe";
    device.card = name;
  }
  return device;
}

std::string lasting_id(const Host& host, const DeviceReading& device) {
  if (device.listed_only || (!device.software && device.pci_address.empty())) return {};
  const Folder folder = host.sysfs("class/infiniband/" + device.name);
  // A software device's GUID is made from its netdev's address. A scalable function shares its PCI address,
  // but has a parent of its own.
  if (device.software) return printable(folder.text("node_guid"));
  const std::string parent = folder.resolve("device");
  return printable(parent.substr(parent.rfind('/') + 1));
}

}  // namespace rdmawatch::host
