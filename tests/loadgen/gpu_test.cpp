// --memory cuda:N, with a stand-in for libcuda.

#include <filesystem>
#include <numeric>
#include <thread>

#include "tests/loadgen/program.h"

namespace rdmawatch::load {
namespace {

using testing::HasSubstr;

// With RDMAWATCH_CUDA=libcuda.so.1 this runs on a real GPU.
TEST(Cuda, ABufferHoldsWhatWasCopiedOnAnyThread) {
  const char* real = std::getenv("RDMAWATCH_CUDA");
  const std::string library = real != nullptr ? real : STAND_IN_CUDA;
  EXPECT_THAT(open_cuda(library, 99).error(), HasSubstr("CUDA sees only"));
  const auto gpu = open_cuda(library, 0);
  ASSERT_TRUE(gpu) << gpu.error();
  EXPECT_THAT((*gpu)->pci_address(), testing::MatchesRegex("[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\\.0"));
  for (const std::size_t words : {1, 1000, 5'000'001}) {
    std::vector<std::uint32_t> sent(words);
    std::vector<std::uint32_t> back(words);
    std::iota(sent.begin(), sent.end(), 7);
    Attempt<std::unique_ptr<traffic::GpuBuffer>> buffer;
    std::thread([&] { buffer = (*gpu)->copy_of(std::as_bytes(std::span(sent))); }).join();
    ASSERT_TRUE(buffer) << buffer.error().detail;
    EXPECT_EQ((*buffer)->address() % getpagesize(), 0);
    std::thread([&] { EXPECT_TRUE((*buffer)->copy_to(std::as_writable_bytes(std::span(back)))); }).join();
    EXPECT_TRUE(back == sent);
    const auto descriptor = (*buffer)->export_dmabuf(false);
    RecordProperty("dmabuf", descriptor ? "exported" : descriptor.error());
  }
}

TEST(Cuda, AHostWithoutTheDriverIsToldSo) {
  EXPECT_THAT(open_cuda("libno-such-cuda.so.1", 0).error(),
              HasSubstr("--memory cuda:0 needs NVIDIA's driver"));
}

class OnAGpu : public Program {
 protected:
  ~OnAGpu() override { unsetenv("STAND_IN_CUDA"); }

  void add_function(const std::string& folder, int lanes) const {
    for (const auto& [file, text] : {std::pair<const char*, std::string>{"vendor", "0x10de"},
                                     {"max_link_speed", "2.5 GT/s"},
                                     {"current_link_speed", "2.5 GT/s"},
                                     {"max_link_width", std::to_string(lanes)},
                                     {"current_link_width", std::to_string(lanes)}})
      tree.write(folder + '/' + file, text);
  }

  // ib0 and the GPU under one switch, whose uplink has one lane.
  void add_switch(int gpu_lanes) const {
    const std::string upstream = "sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0";
    const std::string card = upstream + "/0000:12:01.0/0000:13:00.0";
    const std::string gpu = upstream + "/0000:12:02.0/0000:1b:00.0";
    add_function(upstream, 1), add_function(card, 16), add_function(gpu, gpu_lanes);
    place(card, gpu);
  }

  // As on GB300: ib0 behind a narrow uplink, and in another PCI domain the GPU beside ib0's Data Direct
  // function.
  void add_data_direct() const {
    const std::string upstream = "sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0";
    const std::string card = upstream + "/0000:12:01.0/0000:13:00.0";
    const std::string gpu = "sys/devices/pci0000:1a/0000:1a:00.0/0000:1b:00.0";
    const std::string direct = "sys/devices/pci0000:1a/0000:1a:01.0/0000:1c:00.0";
    add_function(upstream, 1), add_function(card, 16), add_function(gpu, 16), add_function(direct, 16);
    for (const std::string& function : {card, direct}) {
      tree.write(function + "/vendor", "0x15b3");
      tree.write(function + "/device", function == card ? "0x1023" : "0x2100");
      tree.write(function + "/subsystem_device", "0x0300");
    }
    place(card, gpu);
    std::filesystem::create_symlink("../mlx5_ib", tree.path(direct + "/driver"));
    std::filesystem::create_symlink(tree.path(direct), tree.path("sys/bus/pci/devices/0000:1c:00.0"));
  }

  void place(const std::string& card, const std::string& gpu) const {
    tree.write(gpu + "/class", "0x030200");
    std::filesystem::create_directories(tree.path("sys/bus/pci/devices"));
    for (const auto& [from, to] :
         {std::pair{"sys/class/infiniband/ib0/device", card}, {"sys/bus/pci/devices/0000:1b:00.0", gpu}}) {
      std::filesystem::remove(tree.path(from));
      std::filesystem::create_symlink(tree.path(to), tree.path(from));
    }
  }
};

TEST_F(OnAGpu, EveryOperationIsVerifiedWithAGpuAtEitherEndAndTheCpuNeverTouchesIt) {
  const auto run_all = [this](const char* here, const char* there) {
    for (const char* traffic : {"--op=write", "--op=read", "--op=send", "--duplex", "--size=8"}) {
      const auto result = result_of(fmt::format("run node --memory={} {}", here, traffic));
      EXPECT_EQ(result.at("verified"), true);
      EXPECT_EQ(result.at("memory"), here);
      EXPECT_EQ(result.at("paths").at(0).at("peer_memory"), there);
    }
  };
  run_all("cuda:0", "host");
  EXPECT_EQ(fake.record().inlined, 0);
  ASSERT_TRUE(machine.use_gpu(STAND_IN_CUDA, 0));
  run_all("host", "cuda:0");
  run_all("cuda:0", "cuda:0");
  EXPECT_EQ(result_of("run node --duplex --size=8").at("verified"), true);
  EXPECT_STREQ(std::getenv("MLX5_SCATTER_TO_CQE"), "0");
}

TEST_F(OnAGpu, WrongDataOnTheGpuFailsTheRun) {
  fake.device("ib0").corrupts = true;
  EXPECT_EQ(command("run --memory=cuda:0"), 1);
  EXPECT_THAT(output, HasSubstr("is not what was sent"));
}

TEST_F(OnAGpu, DmabufComesFirstThenPeermemAndWithNeitherTheFixIsNamed) {
  const auto registration = [this] {
    return result_of("run --memory=cuda:0").at("paths").at(0).at("gpu_registration");
  };
  EXPECT_EQ(registration(), "dma-buf");
  EXPECT_FALSE(fake.record().calls.contains("ibv_reg_mr"));
  setenv("STAND_IN_CUDA", "peermem", 1);
  fake.fail_call("ibv_reg_dmabuf_mr", 1, EOPNOTSUPP);
  EXPECT_EQ(registration(), "peermem");
  setenv("STAND_IN_CUDA", "no-dmabuf", 1);
  fake.fail_call("ibv_reg_mr", 1, EFAULT);
  EXPECT_EQ(command("run --memory=cuda:0"), 2);
  EXPECT_THAT(output, testing::AllOf(HasSubstr("operation not supported"), HasSubstr("load nvidia_peermem")));
}

TEST_F(OnAGpu, TheCeilingIsThatOfTheWayToTheGpu) {
  const auto gbps = [this](const std::string& memory) {
    return result_of("run node --device=ib0:1 --memory=" + memory)
               .at("ceiling_bytes_per_second")
               .get<double>() *
           8e-9;
  };
  add_switch(16);
  EXPECT_LT(gbps("host"), 2);
  EXPECT_NEAR(gbps("cuda:0"), 7.9, 0.1);
  add_switch(2);
  EXPECT_NEAR(gbps("cuda:0"), 3.5, 0.3);
  EXPECT_EQ(command("run --memory=cuda:0"), 0);
  EXPECT_THAT(output, HasSubstr("cuda:0 at 0000:1b:00.0 (PIX from ib0, by dma-buf)"));
}

TEST_F(OnAGpu, DataDirectIsUsedWhereTheCardHasItAndLeavesTheUplinkOutOfTheCeiling) {
  add_data_direct();
  fake.device("ib0").data_direct = true;
  const auto result = result_of("run node --device=ib0:1 --memory=cuda:0");
  EXPECT_EQ(result.at("paths").at(0).at("gpu_registration"), "data-direct");
  EXPECT_EQ(result.at("verified"), true);
  EXPECT_NEAR(result.at("ceiling_bytes_per_second").get<double>() * 8e-9, 7.9, 0.1);
  EXPECT_LT(result_of("run node --device=ib0:1").at("ceiling_bytes_per_second").get<double>() * 8e-9, 2);
}

TEST_F(OnAGpu, ADataDirectFunctionThatCannotBeUsedIsReportedAndTheRunGoesOn) {
  add_data_direct();
  testing::internal::CaptureStderr();
  const auto result = result_of("run node --device=ib0:1 --memory=cuda:0");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("Data Direct is not used (mlx5dv_reg_dmabuf_mr: Invalid argument)"));
  EXPECT_EQ(result.at("paths").at(0).at("gpu_registration"), "dma-buf");
}

TEST_F(OnAGpu, BadFlagsAreRefused) {
  for (const auto& [flags, words] : {std::pair{"--memory=gpu0", "like cuda:0"},
                                     {"--memory=cuda:1", "only 1 GPU;"},
                                     {"--memory=cuda:0 --inline=64", "leave out --inline"}}) {
    EXPECT_EQ(command(std::string("run ") + flags), 2);
    EXPECT_THAT(output, HasSubstr(words));
  }
}

}  // namespace
}  // namespace rdmawatch::load
