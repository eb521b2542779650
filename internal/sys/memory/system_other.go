//go:build !linux

package memory

import "errors"

// residentLimit is a terabyte where the system is not asked.
func residentLimit() int64 { return 1 << 40 }

func unmapped() int64 { return addressable }

func adviseHugePages([]byte) {}

// Other systems have no regions, so their buffers grow by copies.
type region struct{}

func reserveRegion() *region { return nil }

func (*region) size() int { return 0 }

func (*region) extend(int) ([]byte, error) { return nil, errors.ErrUnsupported }
