package driver

import "fmt"

// Allocate reserves device memory, aligned to at least 256 bytes and with unspecified contents.
// Zero bytes give the address 0, which Free accepts.
func (c *Context) Allocate(bytes int) (Address, error) {
	if bytes <= 0 {
		return 0, checkSize(bytes)
	}
	var a Address
	if err := c.lib.check("cuMemAlloc", c.lib.MemAlloc(&a, uintptr(bytes))); err != nil {
		return 0, fmt.Errorf("allocating %d bytes: %w", bytes, err)
	}
	return a, nil
}

// Free releases memory that Allocate returned.
func (c *Context) Free(a Address) error {
	if a == 0 {
		return nil
	}
	return c.lib.check("cuMemFree", c.lib.MemFree(a))
}

// Upload copies to the device, after all earlier launches. The caller may reuse from as soon as Upload returns.
func (c *Context) Upload(to Address, from []byte) error {
	if len(from) == 0 {
		return nil
	}
	return c.lib.check("cuMemcpyHtoD", c.lib.MemcpyHtoD(to, &from[0], uintptr(len(from))))
}

// Download waits for all earlier launches, and copies from the device.
func (c *Context) Download(to []byte, from Address) error {
	if len(to) == 0 {
		return nil
	}
	return c.lib.check("cuMemcpyDtoH", c.lib.MemcpyDtoH(&to[0], from, uintptr(len(to))))
}

// Copy queues a copy between two ranges of device memory, which must not overlap.
func (c *Context) Copy(to, from Address, bytes int) error {
	if bytes <= 0 {
		return checkSize(bytes)
	}
	return c.lib.check("cuMemcpyDtoD", c.lib.MemcpyDtoD(to, from, uintptr(bytes)))
}

// Zero queues the clearing of device memory.
func (c *Context) Zero(a Address, bytes int) error {
	if bytes <= 0 {
		return checkSize(bytes)
	}
	return c.lib.check("cuMemsetD8", c.lib.MemsetD8(a, 0, uintptr(bytes)))
}

// checkSize refuses a negative size, which the driver would read as a huge one.
func checkSize(bytes int) error {
	if bytes < 0 {
		return fmt.Errorf("a size of %d bytes is negative", bytes)
	}
	return nil
}
