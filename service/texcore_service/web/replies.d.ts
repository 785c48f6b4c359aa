// The parts of the service's replies that the page reads. `/openapi.json` describes them whole.

type Size = { width: number; height: number };
type Box = [x: number, y: number, width: number, height: number];
type Extent = { pixels: number; bbox: Box };
type Problem = { status: number; code: string; detail: string };
type Skipped = { name: string; reason: string };

export type ClassCount = { label: string; image_count: number };
export type DatabaseSummary = { name: string; image_count: number; created_at: string };
export type Database = DatabaseSummary & { classes: ClassCount[] };

export interface StoredImage {
  id: string;
  label: string | null;
  metadata: Record<string, unknown>;
  image: Size;
  region: Extent;
  page: number | null;
  sha256: string;
  thumbnail: string;
  created_at: string;
}

export interface Job {
  id: string;
  kind: string;
  subject: string;
  description: string;
  state: "queued" | "running" | "succeeded" | "failed" | "cancelled";
  progress: number;
  error: Problem | null;
  created_at: string;
  ended_at: string | null;
  /** Its type depends on `kind`. Lists leave it out. */
  result?: any;
}

export interface MethodInfo {
  name: string;
  summary: string;
  default: boolean;
  needs_download: boolean;
  params: object;
  segment_params: object | null;
}

export interface ModelVersion {
  model: string;
  name: string;
  version: number;
  database: string | null;
  method: string;
  params: Record<string, unknown>;
  seed: number;
  classes: string[];
  calibrated: boolean;
  colour: boolean;
  can_segment: boolean;
  stale: boolean;
  heads: { name: string; fitted: boolean; validation: { iou?: Record<string, number | null> } | null }[];
  trained_on: { database: string; image_count: number } | null;
  bytes: number;
  created_at: string;
}

export type Match = { id: string; label: string | null; score: number; bbox: Box; thumbnail: string };

export interface Classification {
  label: string | null;
  classes: { label: string; probability: number }[];
  matches: Match[];
  region: Extent;
  warnings: string[];
}

export interface ClassArea {
  label: string;
  pixels: number;
  colour: string;
  fraction: number;
  area_m2?: number;
  held_out_iou: number | null;
}

export type Segments = { classes: ClassArea[]; labels_png: string; png_bbox?: Box; png_downsample?: number; image: Size; warnings: string[] };

export interface Anomalies {
  score: number;
  threshold: number;
  map_threshold: number;
  anomalous: boolean;
  defects: { bbox: Box; area: number; score: number }[];
  warnings: string[];
}

export type Skips = { skipped: Skipped[]; skipped_count: number; ignored_count: number; warnings: string[] };
export type ImportResult = Skips & { imported: number; replaced: number; unchanged: number };

export interface ImportPlan extends Skips {
  image_count: number;
  classes: ClassCount[];
  shape_labels: ClassCount[];
  unlabelled_count: number;
  mask_count: number;
  annotation_count: number;
  metadata_count: number;
  folder_levels: string[][];
}

export type Mistake = { id: string; label: string; predicted: string | null; probability: number | null };

export interface Evaluation {
  model: string;
  database: string;
  image_count: number;
  accuracy: number | null;
  accuracy_interval: [number, number] | null;
  balanced_accuracy: number | null;
  unseen_accuracy: number | null;
  classes: (ClassCount & { recall: number | null; precision: number | null; f1: number | null })[];
  confusion: { label: string; predicted: string | null; count: number }[];
  calibration: { error: number } | null;
  mistake_count: number;
  mistakes: Mistake[];
  trained_on: string[];
  segmentation: { mean_iou: number; classes: { label: string; iou: number | null }[] } | null;
  anomalies: {
    auroc: number;
    pixel_average_precision: number | null;
    detection_rate: number;
    false_alarm_rate: number;
    errors: string[];
  } | null;
  notes: string[];
}

export type Suspect = { id: string; label: string; suggested: string };

export interface Audit {
  database: string;
  image_count: number;
  suspect_labels: Suspect[];
  duplicates: string[][];
  exact_duplicates: string[][];
  notes: string[];
}
