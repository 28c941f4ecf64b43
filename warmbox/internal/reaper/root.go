package reaper

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"
)

// Constants that package syscall lacks. They are the same on amd64 and arm64.
const (
	oPath           = 0x200000
	sysOpenat2      = 437
	sysMountSetattr = 442
	atEmptyPath     = 0x1000
	atRecursive     = 0x8000
	resolveNoLinks  = 0x04
)

// stage is where the new root is put together. It is hidden only in the box's own mount
// namespace, and only once every source is open.
const stage = "/dev"

const harmless = syscall.MS_NOSUID | syscall.MS_NODEV

// procFlags are those of a box's /proc.
func procFlags(spec *Spec) uintptr {
	flags := harmless | syscall.MS_NOEXEC | accessTimes("/proc")
	if spec.Mask { // a box started by root owns every file in it
		flags |= syscall.MS_RDONLY
	}
	return flags
}

// build makes the built-in engine's root and moves this thread into it. proc is where the box's /proc
// has been mounted by a process in it, or "" if this is one.
func build(spec *Spec, proc string) error {
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return wrap("use the new namespaces", err)
	}
	sources := make([]int, len(spec.Mounts))
	for i, m := range spec.Mounts {
		var err error
		sources[i], err = OpenPath(m.Source)
		if err != nil {
			return wrap("open "+m.Source, err)
		}
	}
	defer CloseAll(sources)

	if err := syscall.Mount("tmpfs", stage, "tmpfs", harmless, "mode=755"); err != nil {
		return wrap("mount the root", err)
	}
	private := "mode=1777,size=" + strconv.FormatInt(spec.TmpSize, 10) +
		",nr_inodes=" + strconv.FormatInt(InodesFor(spec.TmpSize), 10)
	type fileSystem struct {
		source, kind, path string
		flags              uintptr
		options            string
	}
	own := []fileSystem{
		{"proc", "proc", "/proc", procFlags(spec), ""},
		{"devpts", "devpts", "/dev/pts", syscall.MS_NOSUID | syscall.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=256"},
	}
	if proc != "" {
		own[0] = fileSystem{source: proc, path: "/proc", flags: syscall.MS_MOVE}
	}
	for _, path := range spec.InMemory {
		options := private
		if path == HomeDir {
			options += ",mode=700"
		}
		own = append(own, fileSystem{"tmpfs", "tmpfs", path, harmless, options})
	}
	for _, fs := range own {
		err := makeDirs(stage + fs.path)
		if err == nil {
			err = syscall.Mount(fs.source, stage+fs.path, fs.kind, fs.flags, fs.options)
		}
		if err != nil {
			return wrap("mount "+fs.path, err)
		}
	}
	// Links go first, so that no path here passes through a folder that another box can write.
	if err := furnish(stage, spec); err != nil {
		return err
	}
	for i, m := range spec.Mounts {
		if err := bind(sources[i], m); err != nil {
			return wrap("mount "+m.Source+" at "+m.Target, err)
		}
	}
	protect := protectSettings
	if spec.Mask {
		protect = maskProc
	}
	if err := protect(stage); err != nil {
		return wrap("mask /proc", err)
	}
	if err := pivot(); err != nil {
		return wrap("enter the new root", err)
	}
	if spec.Loopback {
		if err := raiseLoopback(); err != nil {
			return wrap("bring the loopback interface up", err)
		}
	}
	return wrap("set the host name", syscall.Sethostname([]byte(Hostname)))
}

// InodesFor returns how many files a folder in memory of that size may hold.
func InodesFor(size int64) int64 { return 1024 + size/4096 }

// accessTimes returns the flags by which the mount at path records reads. A user namespace may mount a
// new /proc only with those of the host's.
func accessTimes(path string) uintptr {
	const stRelatime = 0x1000 // the other two have the values of their MS_ namesakes
	var fs syscall.Statfs_t
	if syscall.Statfs(path, &fs) != nil {
		return 0
	}
	flags := uintptr(fs.Flags) & (syscall.MS_NOATIME | syscall.MS_NODIRATIME)
	if fs.Flags&(stRelatime|syscall.MS_NOATIME) == 0 {
		flags |= syscall.MS_STRICTATIME
	}
	return flags
}

// furnish makes the links and seed files under root.
func furnish(root string, spec *Spec) error {
	for _, seed := range spec.Seeds {
		if err := writeFile(root+seed.Path, seed.Data); err != nil {
			_ = syscall.Unlink(root + seed.Path) // a seed only saves time
		}
	}
	for _, link := range spec.Links {
		err := makeDirs(root + parent(link.Path))
		if err == nil {
			err = syscall.Symlink(link.To, root+link.Path)
		}
		if err != nil {
			return wrap("link "+link.Path, err)
		}
	}
	return nil
}

func writeFile(path, data string) error {
	if err := makeDirs(parent(path)); err != nil {
		return err
	}
	fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL|syscall.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	if n, err := syscall.Write(fd, []byte(data)); err != nil || n < len(data) {
		return syscall.ENOSPC
	}
	return nil
}

func makeDirs(path string) error {
	if path == "" {
		return nil
	}
	err := syscall.Mkdir(path, 0o755)
	if errors.Is(err, syscall.ENOENT) {
		err = makeDirs(parent(path))
		if err == nil {
			err = syscall.Mkdir(path, 0o755)
		}
	}
	if errors.Is(err, syscall.EEXIST) {
		return nil
	}
	return err
}

func parent(path string) string {
	end := len(path) - 1
	for end > 0 && path[end] != '/' {
		end--
	}
	return path[:end]
}

// OpenPath opens an absolute path as a handle. It fails if any part of the path is a link.
func OpenPath(path string) (int, error) {
	name, err := syscall.BytePtrFromString(path)
	if err != nil {
		return -1, err
	}
	how := [3]uint64{oPath | syscall.O_CLOEXEC, 0, resolveNoLinks}
	fd, _, errno := syscall.Syscall6(sysOpenat2, 0, uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), 0, 0)
	return int(fd), failure(errno)
}

// mountPoint opens path, and first makes it if it is missing. It follows no link.
func mountPoint(path string, isDir bool) (int, error) {
	fd, err := OpenPath(path)
	if !errors.Is(err, syscall.ENOENT) {
		return fd, err
	}
	above := parent(path)
	dir, err := mountPoint(above, true)
	if err != nil {
		return -1, err
	}
	defer syscall.Close(dir)
	if name := path[len(above)+1:]; isDir {
		err = syscall.Mkdirat(dir, name, 0o755)
	} else {
		err = syscall.Mknodat(dir, name, syscall.S_IFREG|0o644, 0)
	}
	if err != nil && !errors.Is(err, syscall.EEXIST) {
		return -1, err
	}
	return OpenPath(path)
}

func handlePath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func bind(source int, m Mount) error {
	var st syscall.Stat_t
	if err := syscall.Fstat(source, &st); err != nil {
		return err
	}
	point, err := mountPoint(stage+m.Target, st.Mode&syscall.S_IFMT == syscall.S_IFDIR)
	if err != nil {
		return err
	}
	defer syscall.Close(point)
	if err := syscall.Mount(handlePath(source), handlePath(point), "", syscall.MS_BIND|syscall.MS_REC, ""); err != nil {
		return err
	}
	flags := uintptr(harmless)
	if st.Mode&syscall.S_IFMT == syscall.S_IFCHR {
		flags = syscall.MS_NOSUID
	}
	if m.ReadOnly {
		flags |= syscall.MS_RDONLY
	}
	return restrict(stage+m.Target, flags)
}

// restrict adds flags to the mount at path and to those below it.
func restrict(path string, flags uintptr) error {
	fd, err := OpenPath(path)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	// MOUNT_ATTR_RDONLY, NOSUID and NODEV have the values of their MS_ namesakes.
	attributes, empty := [4]uint64{uint64(flags)}, [1]byte{}
	_, _, errno := syscall.Syscall6(sysMountSetattr, uintptr(fd), uintptr(unsafe.Pointer(&empty)), atEmptyPath|atRecursive,
		uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != syscall.ENOSYS && errno != syscall.EPERM {
		return failure(errno)
	}
	// Before Linux 5.12, each mount must be done by itself.
	points, err := MountPoints()
	for i := len(points) - 1; i > 0; i-- {
		if points[i] == path { // those made before it are covered
			points = points[i:]
			break
		}
	}
	for _, point := range points {
		if point == path || len(point) > len(path) && point[:len(path)+1] == path+"/" {
			if failed := remount(point, flags); point == path || !errors.Is(failed, syscall.ENOENT) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}

// remount keeps the flags that the mount has, which a user namespace may not clear.
func remount(path string, flags uintptr) error {
	fd, err := OpenPath(path)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	var fs syscall.Statfs_t
	if err := syscall.Fstatfs(fd, &fs); err != nil {
		return err
	}
	flags |= uintptr(fs.Flags) & (harmless | syscall.MS_NOEXEC | syscall.MS_RDONLY)
	return syscall.Mount("", handlePath(fd), "", syscall.MS_REMOUNT|syscall.MS_BIND|flags, "")
}

// MountPoints lists where this process's mounts are.
func MountPoints() ([]string, error) {
	fd, err := syscall.Open("/proc/thread-self/mounts", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	table, err := readAll(fd)
	return ParseMountPoints(string(table)), err
}

func readAll(fd int) ([]byte, error) {
	var all []byte
	for buffer := make([]byte, 8192); ; {
		n, err := syscall.Read(fd, buffer)
		if n > 0 {
			all = append(all, buffer[:n]...)
		} else if !errors.Is(err, syscall.EINTR) {
			return all, err
		}
	}
}

// ParseMountPoints lists the mount points in the text of /proc/PID/mounts.
func ParseMountPoints(table string) []string {
	var points []string
	for line := ""; table != ""; {
		line, table = cut(table, '\n')
		_, line = cut(line, ' ')
		field, _ := cut(line, ' ')
		var point []byte
		for i := 0; i < len(field); i++ {
			c := field[i]
			if c == '\\' && i+3 < len(field) { // an octal escape
				c = (field[i+1]-'0')<<6 | (field[i+2]-'0')<<3 | (field[i+3] - '0')
				i += 3
			}
			point = append(point, c)
		}
		points = append(points, string(point))
	}
	return points
}

func pivot() error {
	if err := remount(stage, syscall.MS_RDONLY); err != nil {
		return err
	}
	if err := syscall.Chdir(stage); err != nil {
		return err
	}
	if err := syscall.PivotRoot(".", "."); err != nil {
		return err
	}
	return syscall.Unmount(".", syscall.MNT_DETACH)
}

// protectSettings makes read-only the kernel's settings for the box's own namespaces, and hides the
// user's keys, which no namespace separates.
func protectSettings(root string) error {
	return errors.Join(protectInProc(root, "sys"), hideInProc(root, "keys"))
}

// protectInProc makes read-only those of the named entries of /proc that this kernel has.
func protectInProc(root string, names ...string) error {
	for _, name := range names {
		path := root + "/proc/" + name
		err := syscall.Mount(path, path, "", syscall.MS_BIND, "")
		if errors.Is(err, syscall.ENOENT) {
			continue
		}
		if err == nil {
			err = remount(path, syscall.MS_RDONLY)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func maskProc(root string) error {
	return hideInProc(root, "kcore", "keys", "kmsg", "kpagecgroup", "kpagecount", "kpageflags", "pagetypeinfo",
		"sched_debug", "slabinfo", "timer_list", "vmallocinfo")
}

// hideInProc covers those of the named files of /proc that this kernel has.
func hideInProc(root string, names ...string) error {
	for _, name := range names {
		if err := syscall.Mount(root+"/dev/null", root+"/proc/"+name, "", syscall.MS_BIND, ""); err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
	}
	return nil
}

func raiseLoopback() error {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	request := struct {
		name  [syscall.IFNAMSIZ]byte
		flags uint16
		_     [22]byte
	}{name: [syscall.IFNAMSIZ]byte{'l', 'o'}, flags: syscall.IFF_UP}
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request)))
	return failure(errno)
}
