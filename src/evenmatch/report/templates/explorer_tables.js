
// The tables of the explorer.
