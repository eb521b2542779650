// Package dataset loads the data that the commands work on: kinds of node, relations between them, and columns.
//
// [Open] lists what a folder or an archive has, without reading it. Each layout, such as OGB's, only says where the
// [Item]s are. A [Request] then says what a model or a kernel needs, and [Catalog.Load] reads those items, joins them
// by their ids, and returns a [Set] in which every node, edge and graph has a number.
package dataset
