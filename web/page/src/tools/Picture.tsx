import type { ImageSource } from "../api/types";

export const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;

/** Only an image that came with its event is shown, since nothing is fetched. */
export function Picture({ source }: { source: ImageSource }) {
  if (source?.type !== "base64" || !IMAGE_TYPE.test(source.media_type))
    return <p class="quiet">[an image that is not shown]</p>;
  return <img src={`data:${source.media_type};base64,${source.data}`} alt="An image in the conversation" />;
}
