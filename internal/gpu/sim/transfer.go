package sim

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

func (s *Simulator) allocate(address *driver.Address, bytes uintptr) driver.Result {
	return s.inContext(func(d *device) *failure {
		if bytes == 0 {
			return fail(driver.InvalidValue, "an allocation needs at least one byte")
		}
		available := uint64(s.options.MemoryBytes) - d.usedBytes
		if uint64(bytes) > available {
			return fail(driver.OutOfMemory, "out of memory: %d bytes are free", available)
		}
		r := d.global.add(uint64(bytes))
		if r == nil {
			return fail(driver.OutOfMemory, "out of memory: no addresses are left")
		}
		d.usedBytes += r.size
		s.allocations++
		*address = driver.Address(r.base)
		return nil
	})
}

func (s *Simulator) free(address driver.Address) driver.Result {
	return s.inContext(func(d *device) *failure {
		r := d.global.find(uint64(address))
		if r == nil || r.base != uint64(address) {
			return fail(driver.InvalidValue, "no allocation starts at %#x", address)
		}
		d.global.remove(r)
		d.usedBytes -= r.size
		s.allocations--
		return nil
	})
}

// allocation returns the region that holds all the bytes of a transfer.
func (d *device) allocation(address driver.Address, bytes uintptr) (*region, *failure) {
	r := d.global.find(uint64(address))
	if !r.holds(uint64(address), uint64(bytes)) {
		return nil, fail(driver.InvalidValue, "%s: %s", outOfBounds.name, r.describe(uint64(address), uint64(bytes)))
	}
	return r, nil
}

func (s *Simulator) upload(to driver.Address, from *byte, bytes uintptr) driver.Result {
	return s.inContext(func(d *device) *failure {
		r, f := d.allocation(to, bytes)
		if f != nil {
			return f
		}
		r.write(uint64(to), unsafe.Slice(from, bytes))
		return nil
	})
}

func (s *Simulator) download(to *byte, from driver.Address, bytes uintptr) driver.Result {
	return s.inContext(func(d *device) *failure {
		r, f := d.allocation(from, bytes)
		if f != nil {
			return f
		}
		host := unsafe.Slice(to, bytes)
		for done, part := range r.spans(uint64(from), uint64(bytes)) {
			if i := slices.IndexFunc(part.cells, func(c cell) bool { return c.write == never }); i >= 0 {
				return fail(driver.InvalidValue, "%s: byte %d of a download of %s",
					unwritten.name, done+uint64(i)*cellBytes, r.describe(uint64(from), uint64(bytes)))
			}
			copy(host[done:], part.data)
		}
		return nil
	})
}

// copyOnDevice may copy unwritten bytes, which stay unwritten at their destination.
func (s *Simulator) copyOnDevice(to, from driver.Address, bytes uintptr) driver.Result {
	return s.inContext(func(d *device) *failure {
		source, f := d.allocation(from, bytes)
		if f != nil {
			return f
		}
		destination, f := d.allocation(to, bytes)
		if f != nil {
			return f
		}
		if uint64(max(to, from)-min(to, from)) < uint64(bytes) {
			return fail(driver.InvalidValue, "the copy of %d bytes from %#x to %#x overlaps itself", bytes, from, to)
		}
		for done, outer := range destination.spans(uint64(to), uint64(bytes)) {
			for skipped, read := range source.spans(uint64(from)+done, uint64(len(outer.data))) {
				p, at := destination.locate(uint64(to) + done + skipped)
				copy(p.data[at:], read.data)
				cells := p.shadow(at, uint64(len(read.data)))
				for i := range cells {
					// At an odd address, the destination may cover one more cell than the source.
					cells[i].write = min(read.cells[min(i, len(read.cells)-1)].write, beforeLaunch)
				}
			}
		}
		return nil
	})
}

func (s *Simulator) fill(to driver.Address, value uint8, bytes uintptr) driver.Result {
	return s.inContext(func(d *device) *failure {
		r, f := d.allocation(to, bytes)
		if f != nil {
			return f
		}
		for _, part := range r.spans(uint64(to), uint64(bytes)) {
			for i := range part.data {
				part.data[i] = value
			}
			part.markWritten()
		}
		return nil
	})
}
