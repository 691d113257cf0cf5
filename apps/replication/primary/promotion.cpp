#include "primary/promotion.h"

#include <list>

#include "primary/primary.h"

namespace offpath::replication {
namespace {

class Election {
 public:
  Election(const Promotion& promotion, std::uint64_t volume)
      : promotion_(promotion), volume_(volume) {
    for (const Server& server : promotion.others) {
      try {
        others_.emplace_back(server, promotion.reach);
      } catch (const Error& error) {
        doubt(text("{}. It may have later changes, and may go on serving the old primary",
                   error.what()));
      }
    }
  }

  /// Ends it, unless it is forced.
  void doubt(const std::string& what) const {
    if (!promotion_.force) fail("{}. With --force it is promoted all the same.", what);
    if (told_.insert(what).second) promotion_.news("forced: " + what);
  }

  /// Returns the highest epoch that any has promised.
  Epoch poll(Kind kind, Epoch epoch, Store* own) {
    Epoch highest = 0;
    for (Inquiry& other : others_) {
      const Standing its = standing_of(other, kind, epoch);
      if (its.volume != 0 && its.volume != volume_) fail("{} holds another volume", other.name());
      highest = std::max(highest, its.promised);
      if (own != nullptr && std::pair(its.epoch, its.head.position) >
                                std::pair(own->epoch(), own->log().head().position)) {
        doubt(text("{} has later changes, which would be lost. Promote that one", other.name()));
      }
    }
    return highest;
  }

  /// Those that have never had a primary cannot stand for one that has.
  std::size_t count_members() {
    return std::ranges::count_if(others_, [this](Inquiry& other) {
      return other.standing(Kind::ask, {}).volume == volume_;
    });
  }

 private:
  Standing standing_of(Inquiry& other, Kind kind, Epoch epoch) const try {
    return other.standing(kind, {.volume = volume_, .epoch = epoch});
  } catch (const Error& error) {
    fail("{}. If it is the replica to be promoted, name only the others.", error.what());
  }

  const Promotion& promotion_;
  std::uint64_t volume_;
  std::list<Inquiry> others_;
  mutable std::set<std::string> told_;
};

}  // namespace

void promote(const std::filesystem::path& directory, const Promotion& promotion,
             const std::function<std::unique_ptr<Store>()>& take_store) {
  if (!Directory::is_set_up(directory)) fail("{} is no replica's directory", directory.native());
  const Identity before = Directory::identity_of(directory);
  if (before.volume == 0) fail("{} has never had a primary", directory.native());
  if (before.is_primary != 0 && before.promised == before.history) {
    fail("{} is the primary's directory already. Mount it.", directory.native());
  }
  std::set<std::string> names;
  for (const Server& server : promotion.others) {
    if (!names.insert(name_of(server)).second) fail("{} is given twice", name_of(server));
  }
  Election election(promotion, before.volume);
  election.poll(Kind::ask, 0, nullptr);
  const std::size_t siblings = before.replicas - (before.is_primary == 0 && before.replicas > 0);
  if (const std::size_t members = election.count_members(); members < siblings) {
    election.doubt(
        text("of the volume's other replicas, {1} of {0} answered. Name each with "
             "--replica, so that none can go on serving the old primary",
             siblings, members));
  }

  const std::unique_ptr<Store> store = take_store();
  if (store->is_full())
    fail("the disk of {} has no room for what is in its log", directory.native());
  if (!store->is_whole()) election.doubt("its files could not be kept up to date");
  const Epoch epoch =
      epoch_after(std::max(store->identity().promised, election.poll(Kind::ask, 0, store.get())));
  store->amend([&](Identity& identity) { identity.promised = epoch; });
  if (election.poll(Kind::fence, epoch, store.get()) > epoch) {
    fail("another replica is being promoted");
  }
  if (!store->is_whole()) store->disown_history();
  begin_epoch(*store, epoch);
  store->amend([&](Identity& identity) {
    identity.is_primary = 1;
    identity.replicas = static_cast<std::uint8_t>(promotion.others.size());
  });
}

}  // namespace offpath::replication
