package plan

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const nixStore = "/nix/store"

// publicEtc are patterns for the entries of /etc that installed programs need. None holds a secret, or
// tells of the host's network or users.
func publicEtc() []string {
	return []string{
		// The system and its C library.
		"alternatives", "debian_version", "*-release", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*",
		"localtime", "timezone", "locale.alias", "inputrc", "terminfo", "shells", "manpath.config",
		"mime.types", "magic", "magic.mime", "protocols", "services", "rpc", "netconfig",
		// Languages and their tools.
		"python3*", "matplotlibrc", "perl", "R", "octave*", "julia", "mono", "gdb", "vim", "odbcinst.ini",
		"java", "java-*", "jvm", "jvm-common", "maven", "m2.conf", "ant.conf", "groovy",
		"openmpi*", "ucx", "pmix", "OpenCL", "vulkan", "glvnd",
		// Documents, pictures and browsers.
		"fonts", "ImageMagick-*", "ghostscript", "papersize", "paperspecs", "texmf", "texlive", "groff", "asciidoc",
		"xml", "libreoffice", "mecabrc", "gtk-[234].0", "chromium", "chromium.d", "chromium-browser",
		// Certificates.
		"ca-certificates", "crypto-policies", "gnutls",
	}
}

// isSiteSetting reports whether a file or folder below one of publicEtc is where an administrator
// puts a password, a token or a proxy. Its program runs without it. A copy of one, such as settings.xml.bak, counts too.
func isSiteSetting(name string) bool {
	return name == "policies" || slices.ContainsFunc([]string{
		"settings.xml", "settings-security.xml", "Renviron.site", "Rprofile.site", "apikeys", "jmxremote.password",
	}, func(known string) bool { return strings.Contains(name, known) })
}

// hostEtc lists the host's entries to copy into a skeleton.
func hostEtc() []string {
	paths := []string{"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/fonts/conf.d", "/etc/pki/java",
		"/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust/extracted"}
	patterns := publicEtc()
	for _, entry := range hostfs.EntriesOf("/etc", 0) {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, entry.Name())
			return matched
		}) {
			paths = append(paths, "/etc/"+entry.Name())
		}
	}
	return paths
}

// systemFolders are the host's folders that a box sees whole: programs, libraries, and what their
// packages generate as they are installed.
func systemFolders() []string {
	return append(layout.SystemDirs(), nixStore, "/var/cache/fontconfig", "/var/lib/texmf", "/var/lib/ghostscript",
		"/var/lib/aspell", "/var/lib/dictionaries-common", "/var/lib/mecab", "/var/lib/libreoffice")
}

// lockLinks give programs a place for lock files that is private, and counts as memory.
func lockLinks() []reaper.Link {
	return []reaper.Link{{Path: "/var/lock", To: reaper.ShmDir}, {Path: "/run/lock", To: reaper.ShmDir}}
}

// sysDirs are the folders of a made-up /sys. Programs that list them fail if one is missing, and
// carry on if it is empty.
func sysDirs() []string {
	return []string{
		layout.CPUs, layout.Cgroup, "/sys/block", "/sys/bus/pci/devices", "/sys/bus/usb/devices", "/sys/class/block",
		"/sys/class/drm", "/sys/class/hwmon", "/sys/class/net/lo", "/sys/class/power_supply", "/sys/class/thermal",
		"/sys/class/tty", "/sys/module",
	}
}

// sysFiles describe the loopback interface, which every box has.
func sysFiles() [][2]string {
	return [][2]string{
		{"/sys/class/net/lo/address", "00:00:00:00:00:00\n"}, {"/sys/class/net/lo/ifindex", "1\n"},
		{"/sys/class/net/lo/mtu", "65536\n"}, {"/sys/class/net/lo/operstate", "unknown\n"}, {"/sys/class/net/lo/type", "772\n"},
	}
}

// AddCPUs shows the host's processors: their number, cores and caches.
func (p *Plan) AddCPUs() error {
	if err := p.Add(Mount{Source: layout.CPUs, Target: layout.CPUs, ReadOnly: true}); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
