// Package factornode is the contract between models, methods and the engine.
//
// A [Graph] wires variables to factors. Factors of one kind are stored together
// as a [Batch], and a kind says what it can give by the capability interfaces
// that it implements, such as [Tabular] and [Clamping].
//
// A [View] absorbs the clamps of a graph without changing it. A method composes
// the factors of a view into cells: each [Cell] is a [Composite] factor together
// with a way of inverting it. A [Driver] turns the cells' reports into the next
// command. The engine hosts cells and drivers, and knows nothing else of them.
//
// Nothing in this package or below it starts a goroutine or does I/O. A slice
// that is given to a graph or a batch is kept, not copied, and must not change
// afterwards; a slice that is returned must not be changed, unless its method
// says otherwise.
package factornode
