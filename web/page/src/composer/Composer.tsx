import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { Button } from "../parts/Button";
import { Icon } from "../parts/Icon";
import { attach, type AttachedFile, type Draft, forgetFiles } from "./draft";
import { PromptBox } from "./PromptBox";
import type { Completer } from "./use-completion";

interface Props {
  draft: Signal<Draft>;
  /** That of its main button. */
  label: string;
  isDisabled?: boolean;
  takesFiles: boolean;
  acceptsImages: boolean;
  complete?: Completer;
  submit(): void;
  /** More controls. */
  children?: ComponentChildren;
}

/** The box in which a prompt is written, with its attachments. */
export function Composer({ draft, label, isDisabled, takesFiles, acceptsImages, complete, submit, children }: Props) {
  const { files } = draft.value;
  const detach = (file: AttachedFile) => {
    draft.value = { ...draft.value, files: files.filter((other) => other !== file) };
    forgetFiles([file]);
  };
  const onPick = async ({ currentTarget: picker }: { currentTarget: HTMLInputElement }) => {
    for (const file of Array.from(picker.files ?? [])) await attach(draft, file);
    picker.value = "";
  };
  return (
    <div class="composer">
      <PromptBox draft={draft} complete={complete} takesFiles={takesFiles} submit={submit} />
      {files.length > 0 && (
        <div class="row">
          {files.map((file) => (
            <Button key={file.id} aria-label={`Remove ${file.name}`} onPress={() => detach(file)}>
              {file.name}
              {file.imageType && !acceptsImages && ", as a file"} ×
            </Button>
          ))}
        </div>
      )}
      <div class="row">
        {takesFiles && (
          <label class="button" title="Attach">
            <Icon name="attach" />
            <input class="unseen" type="file" aria-label="Attach" multiple onChange={onPick} />
          </label>
        )}
        {children}
        <Button class="primary" disabled={isDisabled} onPress={submit}>
          {label}
        </Button>
      </div>
    </div>
  );
}
