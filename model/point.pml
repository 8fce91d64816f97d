/*
 * One key at one point of the ring: view changes, writes, repair, snapshot transfer,
 * leases and reads, with crashes that lose whatever was not synced.
 * agreement.pml justifies deciding a view in one step.
 *
 * Bounds, set with -D. scripts/model-check.sh searches several combinations.
 */
#ifndef PEERS
#define PEERS 3
#endif
#ifndef EPOCHS
#define EPOCHS 2              /* views, the first included */
#endif
#ifndef LEARNER_EPOCHS
#define LEARNER_EPOCHS EPOCHS /* later views have no learners */
#endif
#ifndef WRITES
#define WRITES 1              /* by clients; excludes repairs and snapshot chunks */
#endif
#ifndef CRASHES
#define CRASHES 1
#endif
#ifndef SESSION_RESTARTS
#define SESSION_RESTARTS 0    /* owner sessions restarted within one epoch */
#endif
#ifndef OWNER_READS
#define OWNER_READS 1         /* behind a Barrier; leased reads are unbounded */
#endif

/*
 * The property: the key behaves like the single register `committedValue`. Writes
 * carry increasing values and take effect when the last data replica acknowledges
 * them. A read must return a value that `committedValue` had during the read. As
 * `committedValue` never decreases, that implies linearizability.
 *
 * There are no channels. What was sent stays readable, and the receiver acts
 * on it at any later time or never. That covers delay, loss, duplication,
 * pauses and partitions.
 *
 * To keep the state space small, steps that only add behaviors run eagerly. A
 * step is synced and acknowledged unless a crash is going to lose it. A lease
 * is granted when it can be, and lasts until its grantor waits for its expiry. Every
 * holder that may read does so after every step.
 */

#define NEVER_COPIED  0
#define FIRST_VALUE   1
#define CLEAN         0
#define CLEARABLE     255 /* still dirty, but the commit notification is in flight */
#define STREAM_LENGTH (WRITES + OWNER_READS + 2) /* plus one repair and one snapshot chunk */

/* Sets of peers are bit masks. */
#define bit(p)           (1 << (p))
#define contains(set, p) (((set) & bit(p)) != 0)

/* BeginSession needs no record: it is first in every stream and carries only the view. */
mtype = { Write, SnapshotChunk, Barrier };

/* A peer's role in the latest epoch that it knows. */
mtype = { AwaitingSession, Following, Restarted };

typedef Record {
	mtype kind;
	byte value;
	byte committedWhenSent; /* for a Barrier, which carries an owner's read */
	byte ackedBy
}

typedef Epoch {
	byte owner;
	byte holders;
	byte dataReplicas;
	byte begunBy;
	byte followers;  /* peers that began its owner session and are still in it */
	bool revokeSent;
	bool dirtyReported;
	bool opened;     /* the owner is past the lease wait */
	bool repairSent;
	bool snapshotSent;
	byte copiedBy;
	byte sent;
	Record stream[STREAM_LENGTH]
}

typedef Store {
	byte epoch;
	byte value;
	byte dirtyFlag        /* CLEAN, CLEARABLE, or the version of the write that made it dirty */
}

Epoch epochs[EPOCHS];
byte lastDecided;

Store memory[PEERS];
Store disk[PEERS];
bool crashPending[PEERS];       /* no further write reaches its disk before it crashes */
mtype role[PEERS];
byte applied[PEERS];        /* records applied from the stream of its epoch */
byte leasedFrom[PEERS];
byte revokedBelow[PEERS]; /* the epoch of the latest LeaseRevocation that it has answered */
#ifdef FORGET_LEASE
bool forgotLeases[PEERS];
#endif

byte committedValue = FIRST_VALUE;
byte writes, crashes, ownerReads, sessionRestarts;

#define viewAt(p)    epochs[memory[p].epoch]
#define currentEpoch viewAt(me)
#define nextRecord   currentEpoch.stream[applied[me]]
#define nextVersion  (memory[me].epoch * STREAM_LENGTH + applied[me] + 1)
#define isOwner      (currentEpoch.owner == me && role[me] == Following)
#define isRepaired   (!currentEpoch.repairSent || currentEpoch.stream[0].ackedBy == currentEpoch.dataReplicas)
#define isServing    (isOwner && currentEpoch.opened && isRepaired)

/* A snapshot matters only while a later view can still promote the learner. */
#define canPromoteLater (memory[me].epoch == lastDecided && lastDecided < EPOCHS - 1)

/* The rules that a planted bug can break. The last branch is the protocol. */

#ifdef ACK_BEFORE_SYNC
#define sendsAck true
#else
#define sendsAck (!crashPending[me])
#endif

#ifdef REVOKE_BEFORE_SYNC
#define acksRevocation true
#else
#define acksRevocation (!crashPending[me])
#endif

/* The session's own data replicas released their leases when they began it. */
#define mayHoldOldLease(grantee) (!contains(currentEpoch.dataReplicas, grantee) && revokedBelow[grantee] < memory[me].epoch)

#if defined(SKIP_LEASE_WAIT)
#define waitsFor(grantee) false
#elif defined(FORGET_LEASE)
#define waitsFor(grantee) (!forgotLeases[me] && mayHoldOldLease(grantee))
#else
#define waitsFor(grantee) mayHoldOldLease(grantee)
#endif

#ifdef SKIP_REPAIR
#define needsRepair false
#else
#define needsRepair currentEpoch.dirtyReported
#endif

#ifdef PROMOTE_EARLY
#define holderCandidates epochs[lastDecided].dataReplicas
#else
#define holderCandidates (epochs[lastDecided].holders | epochs[lastDecided].copiedBy)
#endif

#ifdef READ_DIRTY_KEY
#define isReadable(p) true
#else
#define isReadable(p) (memory[p].dirtyFlag == CLEAN)
#endif

#ifdef READ_AFTER_BARRIER
#define ownerReadResult(barrier) memory[currentEpoch.owner].value
#else
#define ownerReadResult(barrier) barrier.value
#endif

inline copyStore(to, from) {
	to.epoch = from.epoch;
	to.value = from.value;
	to.dirtyFlag = from.dirtyFlag
}

inline completeOwnerRead(record) {
	assert(record.committedWhenSent <= ownerReadResult(record) && ownerReadResult(record) <= committedValue)
}

inline releaseDirtyFlag(store) {
	if
	:: store.dirtyFlag == nextVersion -> store.dirtyFlag = CLEARABLE
	:: else
	fi
}

inline commitRecord(record) {
	committedValue = (record.value > committedValue -> record.value : committedValue);
	for (p : 0 .. PEERS - 1) {
		releaseDirtyFlag(memory[p]);
		releaseDirtyFlag(disk[p])
	}
}

inline acknowledgeRecord(record) {
	record.ackedBy = record.ackedBy | bit(me);
	if
	:: record.kind == SnapshotChunk && canPromoteLater ->
		currentEpoch.copiedBy = currentEpoch.copiedBy | bit(me)
	:: record.kind == Write && record.ackedBy == currentEpoch.dataReplicas ->
		commitRecord(record)
	:: record.kind == Barrier && record.ackedBy == currentEpoch.dataReplicas ->
		completeOwnerRead(record)
	:: else
	fi
}

inline applyRecord() {
	if
	:: nextRecord.kind == Write ->
		memory[me].value = nextRecord.value;
		memory[me].dirtyFlag = nextVersion
	:: nextRecord.kind == SnapshotChunk && !contains(currentEpoch.holders, me) ->
		memory[me].value = nextRecord.value
	:: else
	fi;
	if
	:: sendsAck -> acknowledgeRecord(nextRecord)
	:: else
	fi;
	applied[me]++
}

/* The owner applies its own record immediately, so its memory is the newest state. */
inline sendRecord(recordKind, recordValue) {
	nextRecord.kind = recordKind;
	nextRecord.value = recordValue;
	currentEpoch.sent++;
	applyRecord()
}

/* Dropping a stream that nobody follows merges states that differ only in it. */
inline dropStream() {
	for (p : 0 .. STREAM_LENGTH - 1) {
		currentEpoch.stream[p].kind = 0;
		currentEpoch.stream[p].value = 0;
		currentEpoch.stream[p].committedWhenSent = 0;
		currentEpoch.stream[p].ackedBy = 0
	}
	currentEpoch.begunBy = 0;
	currentEpoch.opened = false;
	currentEpoch.sent = 0;
	currentEpoch.repairSent = false;
	currentEpoch.snapshotSent = false;
	currentEpoch.dirtyReported = false
}

inline leaveEpoch(nextRole) {
	currentEpoch.followers = currentEpoch.followers & ~bit(me);
	if
	:: currentEpoch.followers == 0 && contains(currentEpoch.begunBy, currentEpoch.owner) -> dropStream()
	:: else
	fi;
	role[me] = nextRole;
	applied[me] = 0;
	leasedFrom[me] = 0
}

/* Aborted records keep their dirty flags, and leases outlast the owner session. */
inline endSession() {
	for (p : 0 .. PEERS - 1) {
		if
		:: contains(currentEpoch.followers, p) -> role[p] = AwaitingSession; applied[p] = 0
		:: else
		fi
	}
	currentEpoch.followers = 0;
	dropStream()
}

#define nextView epochs[lastDecided + 1]

inline addHolder(peer) {
	nextView.holders = nextView.holders | bit(peer);
	nextView.dataReplicas = nextView.dataReplicas | bit(peer)
}

/* A view needs a holder, so the last candidate cannot be skipped if all others were. */
#define maySkip(peer) (nextView.holders != 0 || (holderCandidates >> ((peer) + 1)) != 0)

/* Any view whose holders have complete copies, regardless of the ring. */
inline decideView() {
	for (p : 0 .. PEERS - 1) {
		if
		:: contains(holderCandidates, p) -> addHolder(p); nextView.owner = p
		:: contains(holderCandidates, p) && nextView.holders != 0 -> addHolder(p)
		:: maySkip(p) && lastDecided + 1 < LEARNER_EPOCHS ->
			nextView.dataReplicas = nextView.dataReplicas | bit(p)
		:: maySkip(p)
		fi
	}
	epochs[lastDecided].copiedBy = 0;
	lastDecided++
}

inline learnLaterView() {
	leaveEpoch(AwaitingSession);
	do
	:: memory[me].epoch++;
		if
		:: memory[me].epoch < lastDecided
		:: break
		fi
	od;
	if
	:: !contains(currentEpoch.dataReplicas, me) -> memory[me].dirtyFlag = CLEAN
	:: else
	fi
}

inline beginSession() {
	role[me] = Following;
	currentEpoch.followers = currentEpoch.followers | bit(me);
	currentEpoch.begunBy = currentEpoch.begunBy | bit(me);
	currentEpoch.dirtyReported = currentEpoch.dirtyReported || memory[me].dirtyFlag != CLEAN
}

/* It waits for every possible grantee, as it must after a restart. */
inline waitForLeaseExpiry() {
	for (p : 0 .. PEERS - 1) {
		if
		:: waitsFor(p) -> leasedFrom[p] = leasedFrom[p] & ~bit(me)
		:: else
		fi
	}
}

inline openEpoch() {
	waitForLeaseExpiry();
	currentEpoch.opened = true;
	if
	:: needsRepair -> sendRecord(Write, memory[me].value); currentEpoch.repairSent = true
	:: else
	fi
}

inline crashAndRestart() {
	leaveEpoch(Restarted);
	crashPending[me] = false;
#ifdef FORGET_LEASE
	forgotLeases[me] = true;
#endif
	copyStore(memory[me], disk[me])
}

inline syncUnlessCrashPending() {
	if
	:: !crashPending[me] -> copyStore(disk[me], memory[me])
	:: else
	fi
}

/* An owner sends LeaseRevocation as soon as it knows its view, synced or not. */
inline sendRevoke() {
	currentEpoch.revokeSent = currentEpoch.revokeSent || currentEpoch.owner == me
}

#define revokePending (currentEpoch.revokeSent && !contains(currentEpoch.dataReplicas, me) && \
	revokedBelow[me] < memory[me].epoch)

/* A peer grants leases for the latest epoch that it knows, synced or not. */
inline grantLeases(holder) {
	for (grantor : 0 .. PEERS - 1) {
		if
		:: contains(viewAt(holder).holders, holder) && contains(viewAt(holder).dataReplicas, grantor) &&
			memory[grantor].epoch == memory[holder].epoch ->
			leasedFrom[holder] = leasedFrom[holder] | bit(grantor)
		:: else
		fi
	}
}

/* A holder's read waits for neither BeginSession nor the repair. */
inline readAtEveryHolder() {
	for (p : 0 .. PEERS - 1) {
		grantLeases(p);
		if
		:: leasedFrom[p] == viewAt(p).dataReplicas && isReadable(p) -> assert(memory[p].value == committedValue)
		:: else
		fi
	}
	p = 0;
	grantor = 0
}

inline runStep() {
	if
	/* As any peer. */
	:: memory[me].epoch < lastDecided -> learnLaterView()
	:: lastDecided < EPOCHS - 1 -> decideView(); learnLaterView()
	:: !crashPending[me] && crashes < CRASHES -> crashPending[me] = true; crashes++
	:: crashPending[me] -> crashAndRestart()
	:: revokePending && acksRevocation -> revokedBelow[me] = memory[me].epoch

	/* As a data replica. */
	:: role[me] == AwaitingSession && contains(currentEpoch.dataReplicas, me) && !crashPending[me] &&
		memory[currentEpoch.owner].epoch == memory[me].epoch -> beginSession()
	:: role[me] == Following && applied[me] < currentEpoch.sent -> applyRecord()
	:: memory[me].dirtyFlag == CLEARABLE -> memory[me].dirtyFlag = CLEAN

	/* As the owner. */
	:: isOwner && !currentEpoch.opened && currentEpoch.begunBy == currentEpoch.dataReplicas -> openEpoch()
	:: isServing && writes < WRITES ->
		writes++;
		sendRecord(Write, FIRST_VALUE + writes)
	:: isServing && currentEpoch.dataReplicas != currentEpoch.holders && !currentEpoch.snapshotSent && canPromoteLater ->
		currentEpoch.snapshotSent = true;
		sendRecord(SnapshotChunk, memory[me].value)
	:: isServing && ownerReads < OWNER_READS ->
		ownerReads++;
		nextRecord.committedWhenSent = committedValue;
		sendRecord(Barrier, memory[me].value)
	:: isOwner && currentEpoch.opened && sessionRestarts < SESSION_RESTARTS -> sessionRestarts++; endSession()
	fi
}

proctype Peer(byte me) {
	byte p, grantor;
end:
	do
	:: atomic { runStep(); d_step { syncUnlessCrashPending(); sendRevoke(); readAtEveryHolder() } }
	od
}

/* Peers are symmetric, so the first view can use the lowest-numbered ones. */
inline initSteadyState() {
	select(choice : 1 .. PEERS);
	epochs[0].holders = bit(choice) - 1;
	select(choice : choice .. PEERS);
	epochs[0].dataReplicas = bit(choice) - 1;
	for (choice : 0 .. PEERS - 1) {
		memory[choice].value = (contains(epochs[0].holders, choice) -> FIRST_VALUE : NEVER_COPIED);
		copyStore(disk[choice], memory[choice]);
		role[choice] = (contains(epochs[0].dataReplicas, choice) -> Following : AwaitingSession);
		run Peer(choice)
	}
	epochs[0].begunBy = epochs[0].dataReplicas;
	epochs[0].followers = epochs[0].dataReplicas;
	epochs[0].opened = true;
	epochs[0].revokeSent = true;
	choice = 0
}

init {
	byte choice;
	atomic { initSteadyState() }
}
