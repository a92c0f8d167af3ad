#include "store/journal.h"

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "fairshare/v1/types.pb.h"
#include "store/fake_disk.h"
#include "store/sqlite_store.h"
#include "store/whole_history.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

using Contents = std::map<uint64_t, std::string>;

class JournalOnDisk {
 public:
  explicit JournalOnDisk(uint64_t seed) : disk(seed) {
    store = CreateSqliteStore("db", FakeDisk::kName).value();
    EXPECT_TRUE(IsOk(Reopen(/*lose_power=*/false)));
  }

  // As after `kill -9`: closing writes nothing.
  absl::StatusOr<Contents> Reopen(bool lose_power) {
    disk.FailAfter(0);
    journal.reset();
    store.reset();
    if (lose_power) disk.LosePower();
    disk.Repair();
    ASSIGN_OR_RETURN(store, OpenSqliteStore("db", FakeDisk::kName));
    Contents contents;
    RETURN_IF_ERROR(
        journal.emplace(*store).Load([&](const RecordKey& key, absl::string_view value) {
          EXPECT_TRUE(contents.emplace(key.id, value).second);
          return absl::OkStatus();
        }));
    RETURN_IF_ERROR(store->StartWriting());
    return contents;
  }

  // Ten random puts and deletes, which `expected` follows.
  absl::Status Append(Dice& dice, size_t value_bytes) {
    std::string records;
    for (int i = 0; i < 10; ++i) {
      const RecordKey key{RecordKind::kApp, dice.Below(50)};
      if (dice.OneIn(4)) {
        AppendDelete(records, key);
        expected.erase(key.id);
      } else {
        AppendPut(records, key,
                  expected[key.id] = std::string(dice.Below(value_bytes),
                                                 static_cast<char>(dice.Between(0, 127))));
      }
    }
    return journal->Append(records);
  }

  FakeDisk disk;
  std::unique_ptr<Store> store;
  std::optional<Journal> journal;
  Contents expected;
};

TEST(Journal, KeepsEveryAppendThroughALossOfPower) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    JournalOnDisk on(seed);
    for (int round = 0; round < 5; ++round) {
      for (int i = dice.Between(1, 4); i > 0; --i) ASSERT_TRUE(IsOk(on.Append(dice, 100)));
      ASSERT_EQ(on.Reopen(/*lose_power=*/true).value(), on.expected);
    }
  }
}

TEST(Journal, ACompactionCutOffAtAnyStepLeavesTheSameContents) {
  bool finished = false;
  int steps = 0;
  for (; !finished; steps += 2) {
    Dice dice(1);
    JournalOnDisk on(steps);
    for (int i = 0; i < 12; ++i) {
      ASSERT_TRUE(IsOk(on.Append(dice, 16'000)));
      ASSERT_TRUE(IsOk(i == 1 ? on.journal->Compact() : absl::OkStatus()));
    }
    on.disk.FailAfter(steps);
    finished = on.journal->Compact().ok();
    ASSERT_TRUE(on.Reopen(/*lose_power=*/steps % 2 == 0).value() == on.expected)
        << "cut off at step " << steps;
    ASSERT_EQ(on.journal->last(), 12);
    ASSERT_TRUE(IsOk(on.Append(dice, 100)));
    ASSERT_TRUE(IsOk(on.journal->Compact()));
    ASSERT_TRUE(on.Reopen(/*lose_power=*/true).value() == on.expected)
        << "after a cut at step " << steps;
  }
  EXPECT_GT(steps, 30);
}

TEST(Journal, AFailedSyncThenAFailedRestartThenALossOfPowerDamagesNothing) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Dice dice(1);
    JournalOnDisk on(seed);
    ASSERT_TRUE(IsOk(on.Append(dice, 100)));
    const Contents before = on.expected;
    on.disk.FailAfter(static_cast<int>(4 + seed % 10));
    const bool stored = on.Append(dice, 3000).ok();
    on.disk.FailAfter(0);
    on.journal.reset();
    on.store.reset();
    on.disk.FailAfter(static_cast<int>(seed / 10 % 12));
    if (const auto store = OpenSqliteStore("db", FakeDisk::kName); store.ok())
      (*store)->StartWriting().IgnoreError();
    const absl::StatusOr<Contents> after = on.Reopen(/*lose_power=*/true);
    ASSERT_TRUE(IsOk(after)) << "seed " << seed;
    ASSERT_TRUE(*after == on.expected || (!stored && *after == before)) << "seed " << seed;
  }
}

TEST(Journal, StaysBoundedUnderTurnover) {
  Dice dice(1);
  JournalOnDisk on(1);
  size_t halfway = 0;
  for (int i = 0; i < 2000; ++i) {
    ASSERT_TRUE(IsOk(on.Append(dice, 4000)));
    ASSERT_TRUE(IsOk(on.journal->WantsCompaction() ? on.journal->Compact() : absl::OkStatus()));
    if (i == 1000) halfway = on.disk.bytes();
  }
  EXPECT_LT(on.disk.bytes(), halfway * 1.1);
}

TEST(Journal, UsageRecordsAreArchivedOnceAndKeptForTheirTime) {
  JournalOnDisk on(1);
  const auto day = [](int number) { return absl::UnixEpoch() + absl::Hours(24 * number); };
  const auto kept = [&] {
    std::vector<uint64_t> ids;
    const auto take = [&](const RecordKey& key, absl::string_view /*value*/) {
      ids.push_back(key.id);
      return absl::OkStatus();
    };
    EXPECT_TRUE(IsOk(VisitHistory(*on.journal, take)));
    std::ranges::sort(ids);
    return ids;
  };
  for (int id = 1; id <= 3; ++id) {
    std::string records;
    AppendPut(records, {RecordKind::kUsage, static_cast<uint64_t>(id)}, "used");
    ASSERT_TRUE(IsOk(on.journal->Append(records)));
    for (int steps = 0;; ++steps) {
      on.disk.FailAfter(steps);
      const bool finished = on.journal->Compact(day(id)).ok();
      ASSERT_TRUE(IsOk(on.Reopen(/*lose_power=*/true)));
      ASSERT_EQ(kept().size(), id);
      if (finished) break;
    }
  }
  ASSERT_TRUE(IsOk(on.journal->Compact(day(9), {.since = day(2)})));
  EXPECT_THAT(kept(), testing::ElementsAre(2, 3));
  // Each is some 70 bytes when archived, and their size must be known after a restart too.
  ASSERT_TRUE(IsOk(on.Reopen(/*lose_power=*/true)));
  ASSERT_TRUE(IsOk(on.journal->Compact(day(9), {.bytes = 100})));
  EXPECT_THAT(kept(), testing::ElementsAre(3));
}

TEST(Journal, ReadsAnArchiveFromAnotherCompressorOnlyAtItsStatedSize) {
  const auto read = [](const char* checksum, const char* size) -> absl::StatusOr<std::string> {
    // One record, as libdeflate packs it. Stores hold such chunks.
    std::string packed;
    EXPECT_TRUE(
        absl::Base64Unescape("eAHjYmdgSM3LT0nVNVSAUEYw2hjCgPGhFMnSJRmpCql5KQAdxR6H", &packed));
    JournalOnDisk on(1);
    RETURN_IF_ERROR(on.journal->Append(""));
    RETURN_IF_ERROR(on.journal->Compact());
    RETURN_IF_ERROR(on.store->Put("usage/0000000000000001/0000000000000000",
                                  absl::StrCat(checksum, "0000000000000001", size, packed)));
    std::string found;
    const auto take = [&](const RecordKey& key, absl::string_view value) {
      absl::StrAppend(&found, key.id, " ", value.size(), " ", value.substr(86));
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(VisitHistory(*on.journal, take));
    return found;
  };
  EXPECT_EQ(read("cd3c17e7", "0000000000000069").value(), "7 100 node-2 the end");
  EXPECT_TRUE(Fails(read("627885a0", "0000000000000068"), "cannot be unpacked"));
  EXPECT_TRUE(Fails(read("26d6969c", "000000000000006a"), "cannot be unpacked"));
}

TEST(Journal, ATrimThatIsCutOffNeverErasesMore) {
  for (int steps = 0;; ++steps) {
    JournalOnDisk on(1);
    for (uint64_t id = 1; id <= 4; ++id) {
      std::string records;
      AppendPut(records, {RecordKind::kUsage, id}, "used");
      ASSERT_TRUE(IsOk(on.journal->Append(records)));
      ASSERT_TRUE(IsOk(on.journal->Compact()));
    }
    // Room for two of the four.
    const UsageKept kept{.bytes = 150};
    on.disk.FailAfter(steps);
    const bool finished = on.journal->Compact(absl::Now(), kept).ok();
    ASSERT_TRUE(IsOk(on.Reopen(/*lose_power=*/true)));
    ASSERT_TRUE(IsOk(on.journal->Compact(absl::Now(), kept)));
    ASSERT_GE(on.store->Read("usage", "v").value().size(), 2) << steps;
    if (finished) break;
  }
}

TEST(Journal, AFollowerNoticesAStoreThatHasGoneBack) {
  const auto ignore = [](const RecordKey& /*key*/, auto /*value*/) { return absl::OkStatus(); };
  for (const int written_since : {0, 2, 3}) {
    Dice dice(1);
    JournalOnDisk on(1);
    Journal follower(*on.store);
    ASSERT_TRUE(IsOk(follower.Load(ignore)));
    for (int i = 0; i < 4; ++i) ASSERT_TRUE(IsOk(on.Append(dice, 100)));
    ASSERT_TRUE(IsOk(follower.Follow(ignore)));
    ASSERT_TRUE(IsOk(on.store->EraseSome("journal/0000000000000003", "k", false)));
    ASSERT_TRUE(IsOk(on.journal->Load(ignore)));
    for (int i = 0; i < written_since; ++i) ASSERT_TRUE(IsOk(on.Append(dice, 100)));
    EXPECT_TRUE(Fails(follower.Follow(ignore), "replaced"));
  }
}

TEST(Journal, ARestoreThatWasCutOffIsNotAnEmptyStore) {
  JournalOnDisk on(1);
  ASSERT_TRUE(IsOk(on.store->Put("usage/0000000000000001/0000000000000000", "archived")));
  EXPECT_TRUE(Fails(on.Reopen(/*lose_power=*/false), "\"head\" is missing"));
}

TEST(Journal, CompactionScrubsAnErasedEnvironment) {
  JournalOnDisk on(1);
  v1::Request request;
  (*request.mutable_command()->mutable_environment())["KEY"] = std::string(100'000, 's');
  for (int round = 0; round < 3; ++round) {
    if (round == 2) request.Clear();
    std::string records;
    AppendPut(records, {round == 1 ? RecordKind::kKinds : RecordKind::kRequest, 1U + round % 2},
              round == 1 ? v1::Request() : request);
    ASSERT_TRUE(IsOk(on.journal->Append(records)));
    ASSERT_TRUE(IsOk(on.journal->Compact()));
    ASSERT_TRUE(IsOk(on.Reopen(/*lose_power=*/false)));
    EXPECT_EQ(on.disk.Holds(std::string(100, 's')), round < 2);
  }
}

TEST(Journal, AfterAFailedWriteNothingMoreIsWritten) {
  Dice dice(1);
  JournalOnDisk on(1);
  on.disk.FailAfter(0);
  EXPECT_TRUE(Fails(on.Append(dice, 100), "disk is full"));
  on.disk.Repair();
  EXPECT_TRUE(Fails(on.Append(dice, 100), "disk is full"));
}

TEST(Journal, NoticesAChangedOrMissingEntry) {
  const auto after = [](const auto& spoil) {
    Dice dice(1);
    JournalOnDisk on(1);
    for (int i = 1; i <= 4; ++i) {
      EXPECT_TRUE(IsOk(on.Append(dice, 100)));
      EXPECT_TRUE(IsOk(i == 1 ? on.journal->Compact() : absl::OkStatus()));
    }
    EXPECT_TRUE(IsOk(spoil(*on.store)));
    return on.Reopen(/*lose_power=*/false);
  };
  EXPECT_TRUE(
      Fails(after([](Store& store) { return store.Put("journal/0000000000000003", "00000000x"); }),
            "checksum"));
  EXPECT_TRUE(Fails(after([](Store& store) {
                      return store.EraseSome("journal/0000000000000003", "journal/0000000000000004",
                                             false);
                    }),
                    "0003\" is missing"));
  EXPECT_TRUE(Fails(after([](Store& store) { return store.EraseSome("snapshot", "t", false); }),
                    "is missing"));
  EXPECT_TRUE(Fails(after([](Store& store) { return store.EraseSome("head", "i", false); }),
                    "\"head\" is missing"));
}

}  // namespace
}  // namespace fairshare
