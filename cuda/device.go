package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
)

// ErrNoDevice means that the machine has no NVIDIA driver, or no such device that the kernels can run on.
// When a device's memory is full, the error is edgewise.ErrTooLarge.
var ErrNoDevice = driver.ErrNoDevice

// A Device is one GPU.
type Device executor.Handle

// Open returns the GPU of the given number, counted from 0. It runs a few kernels there, and fails if their results
// differ from the CPU's.
func Open(ordinal int) (*Device, error) {
	library, err := loadDriver()
	if err != nil {
		return nil, explain("Open", fault.Foreign(err))
	}
	return open(library, ordinal)
}

func open(library *driver.Library, ordinal int) (*Device, error) {
	opened, err := executor.Open(library, ordinal)
	if err != nil {
		return nil, explain("Open", fault.Foreign(err))
	}
	d := (*Device)(executor.NewHandle(opened))
	if err := d.checkAgainstCPU(); err != nil {
		err = fmt.Errorf("checking %s against the CPU: %w", opened.Name, err)
		return nil, explain("Open", cmp.Or(fault.Foreign(err), d.Close()))
	}
	return d, nil
}

// raw returns nil for a device that is not from Open.
func (d *Device) raw() *executor.Device {
	if d == nil {
		return nil
	}
	return (*executor.Handle)(d).Device()
}

// Name returns the card's name, such as "NVIDIA H100 80GB HBM3".
func (d *Device) Name() string {
	if d.raw() == nil {
		return ""
	}
	return d.raw().Name
}

// Close frees all that lies on the device. Later calls with any of it fail.
func (d *Device) Close() error {
	if d.raw() == nil {
		return nil
	}
	return explain("Close", d.raw().Close())
}

// do gives a call the device to itself, and waits for the kernels that it has queued.
func (d *Device) do(call string, work func(*executor.Device) error) error {
	if d.raw() == nil {
		return explain(call, errors.New("it needs a device from Open, and arrays and graphs from that device"))
	}
	return explain(call, d.raw().Do(func() (err error) {
		defer mapped.Arm().Catch(&err)
		err = work(d.raw())
		if ended := d.raw().Wait(); err == nil {
			return ended
		}
		return err
	}))
}

// release is do for a Close, which has nothing left to free once the device is closed.
func (d *Device) release(free func() error) error {
	if d.raw() == nil {
		return nil
	}
	err := d.do("Close", func(*executor.Device) error { return free() })
	if errors.Is(err, driver.ErrClosed) {
		return nil
	}
	return err
}

// explain names the call in an error, but leaves a context's own as it is.
func explain(call string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.Errorf("cuda: %s: %w", call, err)
}

func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}
