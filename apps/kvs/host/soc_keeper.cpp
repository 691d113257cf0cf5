#include "host/soc_keeper.h"

#include "system/random.h"

namespace offpath::kvs {
namespace {

/// In beats of silence: when leases are refused, and when the SoC is given up with writes waiting,
/// or with none.
constexpr unsigned kSuspectAfter = 2;
constexpr unsigned kFenceWritesAfter = 4;
constexpr unsigned kFenceAfter = 40;
constexpr Nanos kLongestEnrolment = 10 * kSecond;
constexpr std::size_t kImagesPerMessage = (kFrameBytes - sizeof(Header)) / sizeof(Bucket);
/// A window of every client. The SoC counts a bucket's locks in 16 bits.
constexpr std::size_t kMostWrites = kMaxClients * kMaxWindow;
static_assert(kMostWrites <= UINT16_MAX);

/// For counts that wrap round.
bool has_reached(std::uint32_t count, std::uint32_t mark) noexcept {
  return static_cast<std::int32_t>(count - mark) >= 0;
}

}  // namespace

SocKeeper::SocKeeper(Exchange& exchange, Table& table, std::span<std::byte> memory,
                     const std::optional<Link>& dma, Nanos lease_term, const Wiring& wiring)
    : exchange_(exchange),
      table_(table),
      wiring_(wiring),
      term_(lease_term),
      leases_(lease_term),
      heartbeat_(lease_term / kBeatsPerTerm) {
  if (!dma) return;
  dma_.emplace(*dma, 2, 0, wiring);
  dma_descriptor_ = dma_->endpoint().register_region(memory, {.read = true}).descriptor;
}

void SocKeeper::write(const Arrival& request, std::uint64_t hash, Item item) {
  if (state_ != State::absent && writes_.full()) {
    return exchange_.refuse(request, "too many writes are under way");
  }
  Write write{exchange_.caller(request.peer), request.header.ticket, 0, hash};
  if (request.header.kind == Kind::put) {
    const std::optional<Slot> staged = table_.stage(hash, item);
    if (!staged) return reply(write.caller, write.ticket, Outcome::full);
    write.staged = *staged;
  }
  if (follows_writes()) {
    write.lock = ++sent_;
    exchange_.send(soc_, {.kind = Kind::lock}, bytes_in(hash));
  }
  if (state_ <= State::enrolling || !wiring_.awaits_locks) return apply(write, item.key);
  writes_.push(write);
  if (write.staged.granules == 0) keys_.emplace_back(item.key);
}

void SocKeeper::reply(Caller caller, std::uint32_t ticket, Outcome outcome) {
  if (!exchange_.is_open(caller)) return;
  exchange_.send(caller.peer, {Kind::reply, static_cast<std::uint8_t>(outcome),
                               Alternative::host_send, 0, ticket});
}

void SocKeeper::apply(const Write& write, std::string_view key) {
  const bool is_put = write.staged.granules != 0;
  const Table::Change change =
      is_put ? table_.publish(write.hash, write.staged) : table_.remove(write.hash, key);
  const Outcome otherwise = is_put ? Outcome::full : Outcome::not_found;
  reply(write.caller, write.ticket, change.count > 0 ? Outcome::ok : otherwise);
  if (!follows_writes()) return;
  exchange_.send(soc_, {.kind = Kind::unlock, .ticket = change.first}, bytes_in(write.hash),
                 std::as_bytes(table_.buckets().subspan(change.first, change.count)));
}

void SocKeeper::apply_oldest() {
  const Write write = writes_.pop();
  if (write.staged.granules != 0) return apply(write, {});
  apply(write, keys_.front());
  keys_.pop_front();
}

void SocKeeper::answer_lease(const Arrival& request) {
  Grant grant{0, 0, term_ / kBeatsPerTerm, {}};
  if (state_ == State::serving) {
    grant.session = session_;
    grant.soc = address_;
    if (heartbeat_.silent_beats() <= kSuspectAfter) grant.term = leases_.grant(wiring_.clock());
  }
  exchange_.send(request.peer, {.kind = Kind::grant}, bytes_in(grant));
}

void SocKeeper::enrol(const Arrival& request) try {
  Bytes dma_offer = request.body;
  const std::optional<SocAddress> address = take<SocAddress>(dma_offer);
  if (!address || address->address.back() != 0) fail("the SoC's address is malformed");
  if (state_ != State::absent) return exchange_.send(request.peer, {.kind = Kind::busy});
  Blob dma = dma_offer.empty() ? Blob() : connect_dma(dma_offer);
  const Enrolment enrolment{secret<std::uint64_t>() | 1U, dma.size()};
  if (!dma.empty()) dma.insert(dma.end(), dma_descriptor_.begin(), dma_descriptor_.end());
  exchange_.send(request.peer, {.kind = Kind::enrolled}, bytes_in(enrolment), dma);
  if (writes_.full()) writes_ = Fifo<Write>(kMostWrites);
  state_ = State::enrolling;
  soc_ = request.peer;
  address_ = *address;
  session_ = enrolment.session;
  images_sent_ = sent_ = acked_ = 0;
  heartbeat_.hear();
  ping();
} catch (const Error& error) {
  exchange_.refuse(request, error.what());
}

Blob SocKeeper::connect_dma(Bytes offer) {
  if (!dma_) fail("the SoC was started with DMA, and the host was not");
  // This endpoint has nothing to do but to let go of the last SoC.
  if (dma_peer_) dma_->endpoint().disconnect(*std::exchange(dma_peer_, std::nullopt));
  dma_->poll();
  if (ModelClock* model = dma_->clock().model()) model->rest();
  Handshake answer = dma_->endpoint().accept(offer);
  dma_peer_ = answer.peer;
  return std::move(answer.blob);
}

void SocKeeper::take_ack(const Arrival& ack) {
  const std::uint32_t count = ack.header.ticket;
  if (!is_enrolled() || ack.peer != soc_ || count - acked_ - 1 >= sent_ - acked_) {
    return exchange_.refuse(ack, "there is nothing to acknowledge");
  }
  acked_ = count;
  heartbeat_.hear();
  if (state_ == State::enrolling) state_ = State::copying;
  while (!writes_.empty() && has_reached(acked_, writes_.front().lock)) apply_oldest();
  if (state_ == State::confirming && has_reached(acked_, confirmation_)) {
    state_ = State::serving;
    ping();
  }
}

void SocKeeper::take_end(PeerId peer) noexcept {
  if (is_enrolled() && peer == soc_) state_ = State::fenced;
}

unsigned SocKeeper::patience() const noexcept {
  if (state_ == State::enrolling) return kLongestEnrolment * kBeatsPerTerm / term_ + kBeatsPerTerm;
  return writes_.empty() ? kFenceAfter : kFenceWritesAfter;
}

void SocKeeper::tend(Nanos time) {
  if (state_ == State::absent) return;
  if (state_ == State::copying) send_images();
  if (is_enrolled() && heartbeat_.beats(time)) {
    heartbeat_.silent_beats() > patience() ? fence() : ping();
  }
  if (state_ == State::fenced && (leases_.have_all_ended(time) || !wiring_.waits_out_leases)) {
    while (!writes_.empty()) apply_oldest();
    state_ = State::absent;
  }
}

/// As fast as they leave, so that locks do not queue behind them.
void SocKeeper::send_images() {
  while (exchange_.is_open(soc_) && exchange_.backlog_bytes(soc_) == 0) {
    const std::span<const Bucket> left = table_.buckets().subspan(images_sent_);
    if (left.empty()) {
      state_ = State::confirming;
      ping();
      confirmation_ = sent_;
      return;
    }
    const std::span<const Bucket> next = left.first(std::min(left.size(), kImagesPerMessage));
    exchange_.send(soc_, {.kind = Kind::images, .ticket = static_cast<std::uint32_t>(images_sent_)},
                   std::as_bytes(next));
    images_sent_ += next.size();
  }
}

void SocKeeper::ping() {
  ++sent_;
  const std::uint8_t is_serving = state_ == State::serving ? 1 : 0;
  exchange_.send(soc_, {.kind = Kind::ping, .detail = is_serving});
}

void SocKeeper::fence() noexcept {
  state_ = State::fenced;
  exchange_.endpoint().disconnect(soc_);
}

}  // namespace offpath::kvs
