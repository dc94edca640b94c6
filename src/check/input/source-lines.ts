import { fileSource, type InputFile } from "./sources.ts";

/** The lines of the files that findings point at. Each file is read once, when first asked for. */
export class SourceLines {
  readonly #sources: ReadonlyMap<string, InputFile>;
  readonly #texts = new Map<string, Promise<string>>();
  readonly #lines = new Map<string, readonly string[]>();

  constructor(sources: readonly InputFile[]) {
    this.#sources = new Map(sources.map((source) => [source.file, source]));
  }

  /** Empty for a file that cannot be read. A module need not be among the inputs, so it is read from disk. */
  text(file: string): Promise<string> {
    const source = this.#sources.get(file) ?? fileSource(file, false);
    const text = this.#texts.get(file) ?? source.text().catch(() => "");
    this.#texts.set(file, text);
    return text;
  }

  async lines(file: string): Promise<readonly string[]> {
    const lines = this.#lines.get(file) ?? (await this.text(file)).split(/\r{0,2}\n|\r/);
    this.#lines.set(file, lines);
    return lines;
  }
}
