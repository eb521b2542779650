package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Before PyTorch 1.6, torch.save wrote five pickles in a row: a magic number, a version, facts about the machine,
// the saved object and the keys of its storages. Each storage follows as a count of elements and their bytes.

const (
	legacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."
	// legacyHeadBytes allows for a protocol and a frame before the magic number.
	legacyHeadBytes = 2 + 9 + len(legacyMagic)
)

var errLegacyStorages = errors.New("its tensors' data is damaged or cut short")

// IsLegacy reports whether a file starts as those of torch.save did before PyTorch 1.6.
func IsLegacy(head []byte) bool {
	head = head[:min(len(head), legacyHeadBytes)]
	return bytes.HasPrefix(head, []byte{0x80}) && bytes.Contains(head, []byte(legacyMagic))
}

// legacyStorages holds a tensor for each key. The tensor's storage is empty until fill finds its bytes.
type legacyStorages map[string]*Tensor

func openLegacy(content io.ReaderAt, size int64, limit Limit, extension Extension) (*File, error) {
	open := func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(content, 0, size)), nil }
	data, err := (&storage{size: size, open: open, limit: limit}).bytes()
	if err != nil {
		return nil, err
	}
	a := &archive{limit: limit, extension: extension}
	storages := legacyStorages{}
	u := &unpickler{data: data, allow: a.allow, call: call, persist: storages.storageOf}
	var pickles [5]*Object
	for i := range pickles {
		pickles[i], err = u.load()
		if err != nil {
			return nil, err
		}
	}
	// The storages are little-endian whichever machine saved them.
	root, keys := pickles[3], pickles[4]
	if err := storages.fill(keys.Items, u.data, limit); err != nil {
		return nil, err
	}
	return a.index(root)
}

// storageOf takes the id ("storage", class, key, device, length, view).
func (l legacyStorages) storageOf(id []*Object) *Object {
	const longestKey = 64
	if len(id) < 6 || len(id[2].Text) > longestKey {
		return irrelevant
	}
	if id[5].Kind != NoneObject {
		return &Object{Tensor: Unreadable(errors.New("it is a view of a storage, as PyTorch wrote before 0.4"))}
	}
	key := id[2].Text
	if l[key] == nil {
		l[key] = &Tensor{storage: new(storage)}
		l[key].setType(torchStorages[:], id[1].Text)
	}
	return &Object{Tensor: l[key]}
}

func (l legacyStorages) fill(keys []*Object, data []byte, limit Limit) error {
	const countBytes = 8
	for _, key := range keys {
		t := l[key.Text]
		if t == nil || len(data) < countBytes {
			return errLegacyStorages
		}
		if t.problem != nil { // Without the size of an element, the next storage cannot be found.
			return fmt.Errorf("a tensor cannot be read: %w", t.problem)
		}
		count := binary.LittleEndian.Uint64(data)
		data = data[countBytes:]
		if count > uint64(len(data)/t.Type.Size()) {
			return errLegacyStorages
		}
		elements := data[:int(count)*t.Type.Size()]
		data = data[len(elements):]
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(elements)), nil }
		*t.storage = storage{size: int64(len(elements)), open: open, limit: limit, whole: elements}
		delete(l, key.Text)
	}
	if len(l) > 0 {
		return errLegacyStorages
	}
	return nil
}
