// Package gpu finds the devices, libraries and parts of /sys that programs need to compute on the
// host's GPUs. The lists follow what NVIDIA's and AMD's container toolkits give a container, less
// what drives a display or reconfigures a card.
package gpu

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// The kinds of GPU, as a person would name them.
const (
	NVIDIA = "NVIDIA"
	AMD    = "AMD"
	WSL2   = "WSL2"
)

// Host is the root of a machine's files: "" for this one, or a folder that a test has made up.
type Host string

// kind is what one kind of GPU needs. All are patterns, and what matches nothing is left out.
type kind struct {
	name      string
	sign      string // the device that shows that there is one
	devices   []string
	driver    string   // its name in /sys
	sys       []string // beside those that follow from driver
	folders   []string // libraries that may lie outside the system's folders
	variables []string // those of the host that choose among the cards
}

func kinds() []kind {
	cuda := []string{"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"}
	return []kind{{
		name: NVIDIA, sign: "/dev/nvidia[0-9]*", driver: "nvidia", variables: cuda,
		// Of the capabilities, 1 and 2 configure and monitor a card's partitions; the others use one.
		devices: []string{"/dev/nvidia[0-9]*", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset",
			"/dev/nvidia-caps/nvidia-cap[3-9]", "/dev/nvidia-caps/nvidia-cap[1-9][0-9]*"},
		sys:     []string{"/sys/module/nvidia_uvm", "/sys/devices/system/memory"},
		folders: []string{"/run/opengl-driver"},
	}, {
		name: AMD, sign: "/dev/kfd", driver: "amdgpu", devices: []string{"/dev/kfd"},
		sys: []string{"/sys/devices/virtual/kfd", "/sys/class/kfd", "/sys/class/drm", "/sys/dev/char",
			"/sys/devices/platform/amdgpu_xcp_*"},
		folders:   []string{"/opt/rocm*", "/opt/amdgpu"},
		variables: append([]string{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"}, cuda...),
	}, {
		name: WSL2, sign: "/dev/dxg", devices: []string{"/dev/dxg"}, variables: cuda,
		folders: []string{wslLibraries, "/usr/lib/wsl/drivers", "/opt/rocm*"},
	}}
}

const wslLibraries = "/usr/lib/wsl/lib"

// find returns the paths that match, as the machine itself names them.
func (h Host) find(patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(string(h) + pattern) // the patterns are fixed
		for _, match := range matches {
			paths = append(paths, strings.TrimPrefix(match, string(h)))
		}
	}
	return paths
}

func (h Host) source(path string) string { return hostfs.RealPath(string(h) + path) }

// resolve follows the links in one of the machine's paths.
func (h Host) resolve(path string) string { return strings.TrimPrefix(h.source(path), string(h)) }

func (h Host) present() []kind {
	return slices.DeleteFunc(kinds(), func(k kind) bool { return len(h.find(k.sign)) == 0 })
}

// Kinds names the kinds of GPU that the machine has.
func (h Host) Kinds() (names []string) {
	for _, k := range h.present() {
		names = append(names, k.name)
	}
	return names
}

// Needs returns what a box must have to use every GPU, or refuses. A box on an image lacks the
// host's system folders, so it is also given the driver's libraries.
func (h Host) Needs(image bool) (plan.Extra, error) {
	var needs plan.Extra
	present := h.present()
	if len(present) == 0 {
		return needs, access.Refusef("this machine shows no GPU: there is no /dev/nvidia0, /dev/kfd or /dev/dxg. " +
			"Install its driver, or start this container with one, as with `docker run --gpus all`")
	}
	for _, k := range present {
		if err := h.addDevices(&needs, k); err != nil {
			return plan.Extra{}, err
		}
		h.addSys(&needs, k)
		h.addFolders(&needs, k, image)
		for _, name := range k.variables {
			if value, isSet := os.LookupEnv(name); isSet { // an empty one hides every card
				needs.Env = append(needs.Env, name+"="+value)
			}
		}
	}
	h.addLibraries(&needs, image)
	return needs, nil
}

func (h Host) addDevices(needs *plan.Extra, k kind) error {
	if k.name == NVIDIA && len(h.find("/dev/nvidia-uvm")) == 0 {
		return access.Refusef("CUDA needs /dev/nvidia-uvm, which a box cannot make for itself: run `nvidia-modprobe -u -c 0` first")
	}
	devices := h.find(k.devices...)
	if k.name == AMD {
		for _, node := range h.find("/sys/class/drm/renderD*") {
			if driver := filepath.Base(h.resolve(node + "/device/driver")); strings.HasPrefix(driver, k.driver) {
				devices = append(devices, h.find("/dev/dri/"+filepath.Base(node))...)
			}
		}
	}
	signs := h.find(k.sign)
	if !slices.ContainsFunc(signs, func(path string) bool { return unix.Access(h.source(path), unix.R_OK|unix.W_OK) == nil }) {
		return access.Refusef("you may not open %s: join the group that owns it, which is `render` or `video` as a rule, and log in again", signs[0])
	}
	for _, path := range devices {
		if info, err := os.Stat(h.source(path)); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			needs.Show(h.source(path), path)
		}
	}
	return nil
}

// addSys adds what drivers read to find the cards and the memory that is near each.
func (h Host) addSys(needs *plan.Extra, k kind) {
	if k.driver == "" {
		return
	}
	driver := "/sys/bus/pci/drivers/" + k.driver
	patterns := append([]string{"/sys/module/" + k.driver, "/sys/devices/system/node", "/sys/bus/pci/devices", driver, driver + "/*:*"}, k.sys...)
	for _, path := range h.find(patterns...) {
		needs.Show(h.source(path), h.resolve(path))
	}
}

func (h Host) addFolders(needs *plan.Extra, k kind, image bool) {
	for _, path := range h.find(k.folders...) {
		resolved := h.resolve(path)
		if image && path != wslLibraries && path != "/usr/lib/wsl/drivers" {
			continue // an image brings its own ROCm
		}
		if image || !hostfs.WithinAny(resolved, append(layout.SystemDirs(), "/nix/store")...) {
			needs.Show(h.source(path), resolved)
		}
		if resolved != path {
			needs.Links = append(needs.Links, reaper.Link{Path: path, To: resolved})
		}
	}
}

// addLibraries puts NVIDIA's and WSL2's libraries, which must match the kernel's driver, where the loader looks.
func (h Host) addLibraries(needs *plan.Extra, image bool) {
	unlisted := []string{"/usr/local/nvidia/lib64", "/run/opengl-driver/lib"} // not in the loader's cache
	if !image {
		for _, dir := range unlisted {
			if len(h.find(dir+"/libcuda.so.1")) > 0 {
				needs.Env = append(needs.Env, "LD_LIBRARY_PATH="+dir)
			}
		}
		return
	}
	for _, dir := range append([]string{wslLibraries, "/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib"}, unlisted...) {
		for _, name := range []string{
			"libcuda.so*", "libcudadebugger.so*", "libnvcuvid.so*", "libdxcore.so", "libd3d12*.so", "libnvidia-ml.so*",
			"libnvidia-ptxjitcompiler.so*", "libnvidia-nvvm*.so*", "libnvidia-gpucomp.so*", "libnvidia-encode.so*",
		} {
			for _, path := range h.find(dir + "/" + name) {
				needs.Show(h.source(path), "/usr/lib/"+filepath.Base(path))
			}
		}
	}
	for _, path := range h.find(wslLibraries+"/nvidia-smi", "/usr/bin/nvidia-smi") {
		needs.Show(h.source(path), "/usr/bin/nvidia-smi")
	}
}
