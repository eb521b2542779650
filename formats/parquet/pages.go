package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// pages gives the values of one leaf column, through all row groups.
type pages struct {
	file   *parquet.File
	leaf   *parquet.Column
	budget *budget

	// group is the next row group. The others are the current one's.
	group   int
	chunk   parquet.Pages
	checker chunkChecker
	page    parquet.Page
	reader  parquet.ValueReader

	buffer [64]parquet.Value
	unread []parquet.Value
}

func (p *pages) peek() (parquet.Value, error) {
	for len(p.unread) == 0 {
		if err := p.fill(); err != nil {
			return parquet.Value{}, err
		}
	}
	return p.unread[0], nil
}

func (p *pages) take() { p.unread = p.unread[1:] }

// fill takes one step towards more values.
func (p *pages) fill() error {
	switch {
	case p.reader != nil:
		n, err := p.reader.ReadValues(p.buffer[:])
		p.unread = p.buffer[:n]
		if n == 0 || err != nil {
			p.reader = nil
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	case p.chunk != nil:
		return p.nextPage()
	case p.group == len(p.file.RowGroups()):
		return io.EOF
	}
	metadata := &p.file.Metadata().RowGroups[p.group].Columns[p.leaf.Index()].MetaData
	p.chunk = p.file.RowGroups()[p.group].ColumnChunks()[p.leaf.Index()].Pages()
	p.checker = newChunkChecker(p.file, p.leaf, metadata, p.budget)
	p.group++
	return nil
}

func (p *pages) nextPage() error {
	parquet.Release(p.page)
	p.page = nil
	err := p.checker.checkNextPage()
	if errors.Is(err, io.EOF) {
		chunk := p.chunk
		p.chunk = nil
		return chunk.Close()
	}
	if err == nil {
		p.page, err = p.chunk.ReadPage()
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	if err == nil {
		p.reader = p.page.Values()
	}
	return err
}
