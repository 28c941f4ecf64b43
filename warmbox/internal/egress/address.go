package egress

import (
	"net/netip"
	"slices"
)

// isPublic reports whether an address belongs to the Internet, and not to this machine, its
// networks or its cloud provider. The ranges for documentation lead nowhere, and count as public.
func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	within := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(address) })
	}
	bytes := address.As16()
	switch {
	case !address.IsGlobalUnicast() || address.IsPrivate():
		return false
	case address.Is4():
		return !within(
			"0.0.0.0/8",        // this network
			"100.64.0.0/10",    // carriers' NAT, and overlay networks
			"168.63.129.16/32", // Azure's service for its machines
			"192.0.0.0/24",     // protocol assignments
			"192.88.99.0/24",   // 6to4 relays
			"198.18.0.0/15",    // benchmarks
			"240.0.0.0/4",      // reserved
		)
	case within("64:ff9b::/96"): // NAT64
		return isPublic(netip.AddrFrom4([4]byte(bytes[12:])))
	case within("2002::/16"): // 6to4
		return isPublic(netip.AddrFrom4([4]byte(bytes[2:6])))
	}
	return within("2000::/3") && !within("2001::/23") // the second holds Teredo and other protocols
}
