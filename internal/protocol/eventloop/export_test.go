package eventloop

const LazyCommitDelay = lazyCommitDelay
