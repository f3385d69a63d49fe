"""Time gridmatte beside closed-form matting and ViTMatte-S, and print Markdown tables.

Each SET is a directory of image/, trimap/ and alpha/. The first is also rescaled to other sizes.
"""

import tempfile
from pathlib import Path

import click
from features import benchmark_features
from measure import measure_median, measure_process, run_worker
from tables import print_header, print_row

TOOLS = ("gridmatte", "gridmatte-float32", "closed-form", "ViTMatte-S")
PARTS = ("sets", "sizes", "commands", "features", "training")


def compare_tools(label, directory, tools, timeout):
    """Print a row for each tool, and return the results of those that finished."""
    count, results = len(list((directory / "image").iterdir())), {}
    for tool in tools:
        # ViTMatte's time depends on the size alone, so a few photos tell it.
        image_count = min(count, 3) if tool == "ViTMatte-S" else count
        result = run_worker(
            "measure_alpha", tool, directory, image_count, timeout=timeout * image_count
        )
        if not result:
            print_row(label, tool, f"failed or over {timeout} s", *[""] * 5)
            continue
        results[tool] = result
        ratio = result["seconds"] / results["gridmatte"]["seconds"]
        scores = (result.get(name, "") for name in ("sad", "grad", "conn"))
        print_row(label, tool, result["seconds"], ratio, round(result["peak_mib"]), *scores)
    return results


def plot_results(path, results):
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for (name, tools), color in zip(
        results.items(), ["C0", "C1", "C2", "C3", "C4", "C5"], strict=False
    ):
        for tool, marker in (("gridmatte", "o"), ("closed-form", "s")):
            if tool in tools:
                axes.plot(
                    tools[tool]["seconds"],
                    tools[tool]["sad"],
                    marker,
                    color=color,
                    label=f"{tool}, {name}",
                )
    axes.set(xscale="log", xlabel="Seconds for each photo", ylabel="SAD (÷1000)", ylim=(0, None))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    axes.legend(fontsize="small")
    axes.grid(alpha=0.3, which="both")
    figure.savefig(path, dpi=100)


def benchmark_directories(sets, results, temporary_directory):
    """Compare whole cut-outs with no guide, start-up included, with closed-form's alpha alone."""
    print_header("Set", "`apply` with no guide, seconds a photo", "Closed-form's alpha")
    for directory in sets:
        output_directory = temporary_directory / directory.name
        arguments = "apply", directory / "image", "--device", "cpu", "-o", output_directory
        seconds = measure_process("-m", "gridmatte", *arguments).seconds
        baseline = results[directory.name].get("closed-form", {}).get("seconds", "")
        print_row(directory.name, seconds / len(list(output_directory.iterdir())), baseline)


def benchmark_commands(source, temporary_directory):
    print_header("Command", "Seconds", "Times `import torch`", "Peak MiB")
    baseline = measure_median("-c", "import torch")

    def print_measurement(label, result):
        print_row(label, result.seconds, result.seconds / baseline.seconds, round(result.peak_mib))

    print_measurement("`import torch`", baseline)
    print_measurement("`--help`", measure_median("-m", "gridmatte", "--help"))
    apply = ("-m", "gridmatte", "apply", "--device", "cpu", "-o")
    for size, repeats in ((0.5, 5), (2, 3), (24, 1), (100, 1)):
        directory = temporary_directory / str(size)
        run_worker("write_scaled_set", source, directory, size, 0, 1)
        inputs = directory / "image/0.jpg", "--trimap", directory / "trimap/0.png"
        print_measurement(
            f"`apply`, {size} MP, a trimap",
            measure_median(*apply, directory / "out.png", *inputs, repeats=repeats),
        )
    for size in (2, 24):
        directory = temporary_directory / str(size)
        for label, guide in (("a mask", ("--mask", directory / "alpha/0.png")), ("no guide", ())):
            arguments = *apply, directory / "out.png", directory / "image/0.jpg", *guide
            print_measurement(f"`apply`, {size} MP, {label}", measure_median(*arguments, repeats=1))
        result = run_worker("measure_subject", directory / "image/0.jpg")
        print_row(f"Finding the subject, {size} MP, from Python", result["seconds"], "", "")
    batch_directory = temporary_directory / "many"
    run_worker("write_scaled_set", source, batch_directory, 0.5, 0, 100)
    print_measurement(
        "`apply`, 100 photos of 0.5 MP",
        measure_process(
            *apply,
            batch_directory / "out",
            batch_directory / "image",
            "--trimap",
            batch_directory / "trimap",
        ),
    )
    print_row(
        "Their alpha alone, from Python",
        100 * run_worker("measure_alpha", "gridmatte", batch_directory)["seconds"],
        "",
        "",
    )
    batch_directory = temporary_directory / "unguided"
    run_worker("write_scaled_set", source, batch_directory, 2, 0, 14)
    print_measurement(
        "`apply`, 14 photos of 2 MP, no guide",
        measure_median(*apply, batch_directory / "out", batch_directory / "image", repeats=1),
    )
    print_row(
        "Closed-form's alpha alone for the first 3, given trimaps",
        3 * run_worker("measure_alpha", "closed-form", batch_directory, 3)["seconds"],
        "",
        "",
    )
    print_measurement(
        f"`evaluate`, {source.name}",
        measure_process("-m", "gridmatte", "evaluate", "--data", source),
    )
    print_row(
        "The four metrics, 2 MP",
        run_worker("measure_metrics", temporary_directory / "2")["seconds"],
        "",
        "",
    )


@click.command(help=__doc__)
@click.argument("sets", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS)
@click.option("--timeout", default=60, show_default=True, help="Seconds allowed for each photo.")
@click.option(
    "--backgrounds",
    "background_directory",
    help="Backgrounds for the training part. The default is the first set's.",
)
@click.option("--plot", "plot_path", help="Write a plot of error against time to this file.")
@click.option("--cuda", is_flag=True, help="Also time the sets on the GPU.")
@click.option(
    "--weights",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True),
    help="Also time and score the sets with this weights directory.",
)
def main(sets, parts, timeout, background_directory, plot_path, cuda, weights):
    columns = ("Tool", "Seconds", "Times gridmatte's", "Peak MiB", "SAD", "Grad", "Conn")
    with tempfile.TemporaryDirectory() as temporary_directory:
        if "sets" in parts:
            print_header("Set", *columns)
            tools = TOOLS + ("gridmatte-cuda",) * cuda + tuple(map(str, weights))
            results = {
                directory.name: compare_tools(directory.name, directory, tools, timeout)
                for directory in sets
            }
            print_header("Set", "Highest ratio of a photo's SAD to closed-form's")
            for name, tools in results.items():
                if "closed-form" in tools:
                    pairs = zip(
                        tools["gridmatte"]["sad_per_image"],
                        tools["closed-form"]["sad_per_image"],
                        strict=True,
                    )
                    print_row(name, max(sad / baseline_sad for sad, baseline_sad in pairs))
            if plot_path:
                plot_results(plot_path, results)
            benchmark_directories(sets, results, Path(temporary_directory))
        if "sizes" in parts:
            print_header("Photo", *columns)
            tools = [tool for tool in TOOLS if "float32" not in tool]
            for size in (0.5, 2, 12, 24):
                for band, dilation_fraction in (("thin", 0), ("wide", 0.04)):
                    directory = Path(temporary_directory, f"{size}-{band}")
                    run_worker(
                        "write_scaled_set",
                        sets[0],
                        directory,
                        size,
                        dilation_fraction,
                        3 if size < 1 else 1,
                    )
                    # A tool that failed or timed out is not tried on anything larger.
                    tools = list(compare_tools(f"{size} MP, {band}", directory, tools, timeout))
        if "commands" in parts:
            benchmark_commands(sets[0], Path(temporary_directory))
        if "features" in parts:
            benchmark_features(sets[0], Path(temporary_directory))
    if "training" in parts:
        print_header(
            "Preset",
            "Seconds a step",
            "MP a second",
            "Convolution rate, GFLOP/s",
            "Fraction reached",
            "Making batches",
        )
        for preset in ("default", "paper"):
            result = run_worker(
                "measure_training", preset, background_directory or sets[0] / "image"
            )
            print_row(
                preset,
                result["seconds"],
                result["pixel_rate"] / 1e6,
                round(result["peak"] / 1e9),
                f"{result['efficiency']:.0%}",
                f"{result['batches']:.0%}",
            )


if __name__ == "__main__":
    main()
