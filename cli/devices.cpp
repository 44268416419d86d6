#include "commands.hpp"
#include "json.hpp"
#include "text.hpp"

namespace convolt::cli {

void run_devices(const Arguments& arguments) {
  const std::vector<DeviceInfo> devices = Device::list();
  if (arguments.json) return json::print(devices);

  Table table("<><", {"device", "memory", "description"});
  for (const DeviceInfo& device : devices) {
    table.add({device.name, device.memory_bytes > 0 ? as_bytes(device.memory_bytes) : "",
               (device.available ? "" : "not available: ") + device.description});
  }
  table.print();
}

}  // namespace convolt::cli
