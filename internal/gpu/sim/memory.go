package sim

import (
	"fmt"
	"iter"
)

const (
	pageBytes = 4096
	cellBytes = 2 // Shadow memory has one cell for the narrowest store.

	// Every region has a window of 2^windowBits addresses to itself, and starts in the middle of the window.
	// So an address finds its region by a shift, and no stray index reaches a neighbour.
	windowBits = 40
	maxRegions = 1<<(64-windowBits) - 1

	// Shared memory does not start at address 0 on recent devices either.
	sharedBase = 1024
)

// A page is a piece of memory with its shadow. An aligned access never crosses pages.
type page struct {
	data  [pageBytes + 8]byte // The padding lets a load of any width read 8 bytes.
	cells [pageBytes / cellBytes]cell
}

// shadow returns the cells that cover the given bytes of the page.
func (p *page) shadow(at, bytes uint64) []cell {
	return p.cells[at/cellBytes : (at+bytes+cellBytes-1)/cellBytes]
}

// A region is an allocation, a constant table, or the shared memory of a block. Its pages are made on first use.
type region struct {
	base, size uint64
	pages      []*page
}

// resize sets the region's size, and keeps the pages that it has.
func (r *region) resize(size uint64) {
	r.size = size
	if missing := int((size+pageBytes-1)/pageBytes) - len(r.pages); missing > 0 {
		r.pages = append(r.pages, make([]*page, missing)...)
	}
}

// holds reports whether all the given bytes lie inside r, which may be nil.
func (r *region) holds(address, bytes uint64) bool {
	return r != nil && address-r.base < r.size && bytes <= r.size-(address-r.base)
}

// locate returns the page of an address inside r, and the position within that page.
func (r *region) locate(address uint64) (*page, uint64) {
	offset := address - r.base
	p := r.pages[offset/pageBytes]
	if p == nil {
		p = new(page)
		r.pages[offset/pageBytes] = p
	}
	return p, offset % pageBytes
}

// describe says where an access lies relative to r, which may be nil.
func (r *region) describe(address, bytes uint64) string {
	if r == nil {
		return fmt.Sprintf("%d bytes at %#x, where nothing is allocated", bytes, address)
	}
	return fmt.Sprintf("%d bytes at offset %d of the %d bytes at %#x", bytes, int64(address-r.base), r.size, r.base)
}

// A span is the part of a range of bytes that lies in one page.
type span struct {
	data  []byte
	cells []cell
}

// spans yields the parts of a range inside r, each with its distance from the start of the range.
func (r *region) spans(address, bytes uint64) iter.Seq2[uint64, span] {
	return func(yield func(uint64, span) bool) {
		for done := uint64(0); done < bytes; {
			p, at := r.locate(address + done)
			length := min(pageBytes-at, bytes-done)
			if !yield(done, span{p.data[at : at+length], p.shadow(at, length)}) {
				return
			}
			done += length
		}
	}
}

// write copies bytes from the host into r.
func (r *region) write(address uint64, from []byte) {
	for done, part := range r.spans(address, uint64(len(from))) {
		copy(part.data, from[done:])
		part.markWritten()
	}
}

func (s span) markWritten() {
	for i := range s.cells {
		s.cells[i].write = beforeLaunch
	}
}

// An addressSpace holds regions at addresses that are never reused, so a use after free is always caught.
type addressSpace struct {
	regions []*region
}

// add returns a new region, or nil when the addresses have run out.
func (s *addressSpace) add(size uint64) *region {
	if len(s.regions) == maxRegions || size > 1<<(windowBits-1) {
		return nil
	}
	window := uint64(len(s.regions) + 1)
	r := &region{base: window<<windowBits + 1<<(windowBits-1)}
	r.resize(size)
	s.regions = append(s.regions, r)
	return r
}

// find returns the region in whose window an address lies, or nil.
func (s *addressSpace) find(address uint64) *region {
	index := address>>windowBits - 1
	if index >= uint64(len(s.regions)) {
		return nil
	}
	return s.regions[index]
}

func (s *addressSpace) remove(r *region) {
	s.regions[r.base>>windowBits-1] = nil
}
