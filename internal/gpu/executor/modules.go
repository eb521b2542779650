package executor

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
)

// This file writes and loads each kernel once.

// module is a loaded kernel, which all sweeps with the same text share.
type module struct {
	*driver.Kernel
	threads int
	users   int
}

// mostModules keeps a service whose widths follow its requests from filling the device with kernels.
const mostModules = 1024

func (d *Device) emit(s ptx.Sweep, tuning ptx.Tuning) (*ptx.Kernel, error) {
	key := fmt.Sprint(s, tuning)
	if known := d.kernels[key]; known != nil {
		return known, nil
	}
	kernel, err := ptx.Emit(s, tuning, d.SharedBytes)
	if err != nil {
		return nil, err
	}
	if len(d.kernels) >= mostModules {
		clear(d.kernels)
	}
	d.kernels[key] = kernel
	return kernel, nil
}

// load returns the kernel with one more user.
func (d *Device) load(text ptx.Module) (*module, error) {
	if known := d.modules[text.Text]; known != nil {
		known.users++
		return known, nil
	}
	if len(d.modules) >= mostModules {
		if err := d.unloadIdle(func(m *module) bool { return m.users == 0 }); err != nil {
			return nil, err
		}
	}
	if err := d.dump(text); err != nil {
		return nil, fmt.Errorf("EDGEWISE_PTX: %w", err)
	}
	kernel, err := d.Load(text.Text, text.Entry, text.SharedBytes)
	if err != nil {
		return nil, classify(err)
	}
	d.modules[text.Text] = &module{kernel, text.Threads, 1}
	return d.modules[text.Text], nil
}

func (d *Device) unloadIdle(isIdle func(*module) bool) error {
	// A kernel that was launched may still be running.
	err := d.Synchronize()
	for text, m := range d.modules {
		if isIdle(m) {
			delete(d.modules, text)
			err = cmp.Or(err, d.Unload(m.Kernel))
		}
	}
	return classify(err)
}

// dump names a file by its text, so that processes can share a folder.
func (d *Device) dump(m ptx.Module) error {
	if d.dumpFolder == "" {
		return nil
	}
	if err := os.MkdirAll(d.dumpFolder, 0o777); err != nil {
		return err
	}
	name := fmt.Sprintf("%s_%.8x.ptx", m.Entry, sha256.Sum256([]byte(m.Text)))
	return os.WriteFile(filepath.Join(d.dumpFolder, name), []byte(m.Text), 0o666)
}

// RunForEach launches a kernel that has a thread for each of so many elements. The count is its first parameter.
func (d *Device) RunForEach(text ptx.Module, count int, parameters ...uint64) error {
	if count == 0 {
		return nil
	}
	m, err := d.load(text)
	if err != nil {
		return err
	}
	m.users--
	parameters = append([]uint64{uint64(count)}, parameters...)
	return classify(d.Launch(m.Kernel, ceilDivide(count, m.threads), m.threads, parameters))
}

func ceilDivide(a, b int) int { return (a + b - 1) / b }
