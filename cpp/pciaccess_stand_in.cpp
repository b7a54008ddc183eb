// Takes the place of libpciaccess for the hwloc that the wheel carries.
//
// hwloc reads Linux's PCI devices from sysfs, and wants this library only for their names. It
// gives up on that when the first call fails, so the others are here only for the loader.
#include <cerrno>

extern "C" {
int pci_system_init() { return ENOSYS; }
void pci_system_cleanup() {}
void pci_slot_match_iterator_create() {}
void pci_iterator_destroy() {}
void pci_device_next() {}
void pci_device_probe() {}
void pci_device_cfg_read() {}
void pci_get_strings() {}
}
