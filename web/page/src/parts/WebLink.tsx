import type { ComponentChildren } from "preact";

interface Props {
  address: string;
  onClick?(event: MouseEvent): void;
  children: ComponentChildren;
}

/** Only a web address becomes a link. */
export function WebLink({ address, onClick, children }: Props) {
  if (!/^https?:\/\//i.test(address)) {
    return (
      <>
        {children} ({address})
      </>
    );
  }
  return (
    <a href={address} title={address} target="_blank" rel="noopener noreferrer" onClick={onClick}>
      {children}
    </a>
  );
}
